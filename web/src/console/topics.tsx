import { Badge } from "../views/shell";
import { type Cluster, type TopicList, withQuery } from "./api";
import { figure, size } from "./format";
import { useLive, useSession } from "./live";
import { Heading, HealthBadges, Loaded, Pager, pageSize, Search, Table } from "./parts";
import { adjust, numberIn, topicHref } from "./route";

/** A listener on every interface is reached by the name that the console was. */
export function bootstrapOf(cluster: Cluster): string {
  return cluster.bootstrap.replace(/^0\.0\.0\.0(?=:)/, location.hostname);
}

function Begin({ cluster }: { cluster: Cluster }) {
  const address = bootstrapOf(cluster);
  const anonymous = cluster.user === "User:ANONYMOUS";
  const flag = /^(127\.0\.0\.1|localhost):9092$/.test(address) ? "" : ` --bootstrap-server ${address}`;
  return (
    <section class="card stack begin" aria-label="How to begin">
      <h2>{anonymous ? "There are no topics yet" : `There are no topics that ${cluster.user} may see`}</h2>
      <p>
        Point any Kafka client at <code>{address}</code>, or begin in a terminal. Topics appear here as they are made.
      </p>
      <ol class="stack">
        <li>
          Create a topic.
          <pre>weir topics --create --topic orders --partitions 3{flag}</pre>
        </li>
        <li>
          Write a record.
          <pre>echo hello | weir produce --topic orders{flag}</pre>
        </li>
        <li>
          Read it in a group.
          <pre>weir consume --topic orders --group billing --from-beginning{flag}</pre>
        </li>
      </ol>
      {!anonymous && (
        <p>
          Give each command your credentials in <code>--command-config FILE</code>.
        </p>
      )}
      <p>
        Or see first how records move, in the <a href="/playground">playground</a>.
      </p>
    </section>
  );
}

export function TopicsPage({ query }: { query: URLSearchParams }) {
  const { cluster } = useSession();
  const [search, internal, skip] = [query.get("search") ?? "", query.has("internal"), numberIn(query, "skip") ?? 0];
  const live = useLive<TopicList>(withQuery("/topics", { search, internal, skip, limit: pageSize }));
  return (
    <>
      <Heading title="Topics" badges={cluster && <HealthBadges health={cluster} />}>
        <label class="row small">
          <input type="checkbox" checked={internal} onChange={() => adjust({ internal: internal ? null : true, skip: null })} />
          Internal topics
        </label>
        <Search label="Find a topic" parameter="search" value={search} />
      </Heading>
      <Loaded live={live}>
        {({ topics, total }) =>
          total === 0 && !search && !live.stale ? (
            cluster && <Begin cluster={cluster} />
          ) : (
            <div class="card flush">
              <Table
                label="Topics"
                rows={topics}
                keyOf={(topic) => topic.name}
                empty="No topic matches."
                columns={[
                  {
                    title: "Topic",
                    class: "name",
                    cell: (topic) => (
                      <span class="row">
                        <a href={topicHref(topic.name)}>{topic.name}</a>
                        {topic.internal && <Badge>internal</Badge>}
                        <HealthBadges health={topic} />
                      </span>
                    ),
                  },
                  { title: "Partitions", class: "number", cell: (topic) => figure(topic.partition_count) },
                  { title: "Replicas", class: "number wide", cell: (topic) => topic.replication_factor },
                  { title: "Offsets", class: "number", cell: (topic) => figure(topic.offsets) },
                  { title: "Size", class: "number wide", cell: (topic) => size(topic.size_bytes) },
                ]}
              />
              <Pager skip={skip} total={total} />
            </div>
          )
        }
      </Loaded>
    </>
  );
}
