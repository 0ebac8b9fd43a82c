import { Badge } from "../views/shell";
import type { Cluster } from "./api";
import { Configs } from "./configs";
import { counted, figure, localTime, name, size } from "./format";
import { useLive } from "./live";
import { Facts, Heading, HealthBadges, Loaded, Table } from "./parts";
import { href } from "./route";
import { bootstrapOf } from "./topics";

export function ClusterPage() {
  const live = useLive<Cluster>("/cluster");
  return (
    <>
      <Heading title="Cluster" badges={live.data && <HealthBadges health={live.data} />} />
      <Loaded live={live}>
        {(cluster) => (
          <>
            <Facts
              facts={{
                "Nodes up": `${cluster.nodes.filter((node) => node.up).length} of ${cluster.nodes.length}`,
                Topics: figure(cluster.topics),
                Partitions: figure(cluster.partitions),
                "Under-replicated": figure(cluster.under_replicated),
                Offline: figure(cluster.offline),
                "Damaged logs": figure(cluster.nodes.reduce((sum, node) => sum + (node.integrity?.damaged ?? 0), 0)),
              }}
            />
            <div class="card flush">
              <Table
                label="Nodes"
                rows={cluster.nodes}
                keyOf={(node) => node.id}
                columns={[
                  { title: "Node", class: "tight", cell: (node) => <a href={href(`/cluster/${node.id}`)}>node {node.id}</a> },
                  {
                    title: "State",
                    cell: (node) => (
                      <span class="row">
                        <Badge tone={node.up ? "good" : "bad"} icon={node.up ? "check" : "bolt"}>
                          {node.up ? "up" : "no answer"}
                        </Badge>
                        {node.id === cluster.controller && (
                          <Badge tone="accent" icon="star">
                            controller
                          </Badge>
                        )}
                        {node.integrity && node.integrity.damaged > 0 && (
                          <Badge tone="bad" icon="alert">
                            {counted(node.integrity.damaged, "log")} damaged
                          </Badge>
                        )}
                      </span>
                    ),
                  },
                  {
                    title: "Address",
                    class: "name wide",
                    cell: (node) => <code>{node.address ?? (cluster.nodes.length === 1 ? bootstrapOf(cluster) : "–")}</code>,
                  },
                  cluster.nodes.some((node) => node.rack) && { title: "Rack", class: "name wide", cell: (node) => node.rack },
                  { title: "Leads", class: "number", cell: (node) => figure(node.leaders) },
                  { title: "Replicas", class: "number", cell: (node) => figure(node.replicas) },
                  { title: "Scanned", class: "number wide", cell: (node) => size(node.integrity?.scrubbed_bytes ?? null) },
                  { title: "Mended", class: "number wide", cell: (node) => figure(node.integrity?.mended) },
                ]}
              />
            </div>
            <div class="card">
              <Facts
                class="pairs"
                facts={{
                  Bootstrap: <code>{bootstrapOf(cluster)}</code>,
                  "Cluster id": <code>{cluster.id}</code>,
                  Clock: localTime(cluster.now).slice(0, 19),
                  "You are": <code>{name(cluster.user)}</code>,
                  API: <a href="/api/v1/openapi.yaml">openapi.yaml</a>,
                }}
              />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

export function NodePage({ node, query }: { node: string; query: URLSearchParams }) {
  return (
    <>
      <Heading title={`Node ${node}`} trail={[{ label: "Cluster", href: href("/cluster") }]} />
      <Configs path={`/nodes/${node}/configs`} query={query} />
    </>
  );
}
