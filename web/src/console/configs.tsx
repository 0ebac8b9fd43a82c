import { Badge } from "../views/shell";
import type { ConfigList } from "./api";
import { name } from "./format";
import { useLive } from "./live";
import { Loaded, Search, Table } from "./parts";

const sources: Record<string, string> = {
  DYNAMIC_TOPIC_CONFIG: "topic",
  DYNAMIC_BROKER_CONFIG: "node",
  DYNAMIC_DEFAULT_BROKER_CONFIG: "cluster",
  STATIC_BROKER_CONFIG: "start-up",
};

/** A setting's description is written for the manual, with code in backticks and links to its other pages. */
function fromMarkdown(text: string) {
  return text
    .replace(/\[([^\]]+)\]\([^)]+\)/g, "$1")
    .split("`")
    .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

/** The settings of a topic or a node. Those that somebody has set come first. */
export function Configs({ path, query }: { path: string; query: URLSearchParams }) {
  const live = useLive<ConfigList>(path, 5000);
  const search = query.get("search") ?? "";
  return (
    <section class="card flush" aria-label="Settings">
      <div class="row toolbar">
        <Search label="Find a setting" parameter="search" value={search} />
      </div>
      <Loaded live={live}>
        {({ configs }) => (
          <Table
            label="Settings"
            rows={configs
              .filter((config) => config.name.includes(search.trim().toLowerCase()))
              .sort((a, b) => Number(b.source in sources) - Number(a.source in sources))}
            keyOf={(config) => config.name}
            empty="No setting matches."
            columns={[
              {
                title: "Setting",
                class: "setting",
                cell: (config) => (
                  <>
                    <code>{config.name.split(/(?<=\.)/).flatMap((part, index) => [part, <wbr key={index} />])}</code>
                    <p class="muted small wide">{fromMarkdown(config.documentation)}</p>
                  </>
                ),
              },
              {
                title: "Value",
                class: "name",
                cell: ({ sensitive, value }) =>
                  sensitive ? (
                    <Badge icon="lock">secret</Badge>
                  ) : value === null ? (
                    <i class="muted">not set</i>
                  ) : (
                    <code>{name(value)}</code>
                  ),
              },
              {
                title: "Set at",
                class: "tight",
                cell: ({ source }) =>
                  source in sources ? <Badge tone="accent">{sources[source]}</Badge> : <span class="muted">default</span>,
              },
            ]}
          />
        )}
      </Loaded>
    </section>
  );
}
