import { useMemo, useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { mount, Shell, Tabs } from "../views/shell";
import type { Cluster } from "./api";
import { ClusterPage, NodePage } from "./cluster";
import { FaultsPage } from "./faults";
import { FindingsPage } from "./findings";
import { GroupPage } from "./group";
import { GroupsPage } from "./groups";
import { SessionContext, useLive, useSession } from "./live";
import { PartitionPage } from "./partition";
import { Heading } from "./parts";
import { href, type Route, useRoute } from "./route";
import { TopicPage } from "./topic";
import { TopicsPage } from "./topics";
import { TracePage } from "./trace";
import { TransactionsPage } from "./transactions";
import "./console.css";

const sites = [
  { label: "Console", href: "/", current: true },
  { label: "Playground", href: "/playground" },
];

const sections = {
  "/": "Topics",
  "/groups": "Groups",
  "/share-groups": "Share groups",
  "/transactions": "Transactions",
  "/findings": "Findings",
  "/trace": "Trace",
  "/cluster": "Cluster",
  "/faults": "Faults",
};

function Page({ route: { path, query } }: { route: Route }) {
  const [, topic, partition] = /^\/topics\/([\w.-]+)(?:\/(\d{1,9}))?$/.exec(path) ?? [];
  const node = /^\/cluster\/(\d{1,9})$/.exec(path)?.[1];
  if (topic && partition) return <PartitionPage topic={topic} partition={Number(partition)} query={query} />;
  if (topic) return <TopicPage topic={topic} query={query} />;
  if (node) return <NodePage node={node} query={query} />;
  switch (path) {
    case "/":
      return <TopicsPage query={query} />;
    case "/groups":
    case "/share-groups":
      return <GroupsPage share={path === "/share-groups"} query={query} />;
    case "/group":
    case "/share-group":
      return <GroupPage id={query.get("id") ?? ""} query={query} />;
    case "/transactions":
      return <TransactionsPage query={query} />;
    case "/findings":
      return <FindingsPage query={query} />;
    case "/trace":
      return <TracePage query={query} />;
    case "/cluster":
      return <ClusterPage />;
    case "/faults":
      return <FaultsPage />;
  }
  return <Heading title="There is no such page" trail={[{ label: "Topics", href: href("/") }]} />;
}

function Console({ onPause }: { onPause(): void }) {
  const route = useRoute();
  const session = useSession();
  const { data: cluster, error } = useLive<Cluster>("/cluster", 3000);
  const known = useMemo(() => ({ ...session, cluster }), [session, cluster]);
  const links = Object.entries(sections)
    .filter(([path]) => path !== "/faults" || cluster?.faults_enabled)
    .map(([path, label]) => ({
      label,
      href: href(path),
      current: path === "/" ? /^\/($|topics\/)/.test(route.path) : route.path.startsWith(path.replace(/s$/, "")),
    }));
  const [status, tone] = session.paused ? ["Paused", "plain"] : error ? ["No answer", "bad"] : ["Live", "good"];
  return (
    <Shell home="/" links={sites}>
      <div class="sections">
        <Tabs label="Console" links={links} />
        <button
          type="button"
          class={`button live ${tone}`}
          aria-label={`${status}: ${session.paused ? "resume" : "pause"} updates`}
          onClick={onPause}
        >
          <Icon name={session.paused ? "play" : "pause"} /> {status}
        </button>
      </div>
      <SessionContext.Provider value={known}>
        <Page key={`${route.path} ${route.query.get("id")}`} route={route} />
      </SessionContext.Provider>
    </Shell>
  );
}

function App() {
  const [paused, setPaused] = useState(false);
  const [changes, setChanges] = useState(0);
  const session = useMemo(() => ({ paused, changes, noteChange: () => setChanges((count) => count + 1) }), [paused, changes]);
  return (
    <SessionContext.Provider value={session}>
      <Console onPause={() => setPaused(!paused)} />
    </SessionContext.Provider>
  );
}

mount(<App />);
