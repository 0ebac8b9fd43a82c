import { Badge, Notice, Tabs } from "../views/shell";
import { type LatestRecords, type Partition, type Topic, topicPath, withQuery } from "./api";
import { Configs } from "./configs";
import { SomeFindings } from "./findings";
import { figure, size } from "./format";
import { useLive } from "./live";
import { Facts, Heading, HealthBadges, Loaded, Pager, pageSize, Search, submitting, Table } from "./parts";
import { FormatChoice, RecordTable, recordsPerPage, SelectedRecord } from "./records";
import { href, numberIn, partitionHref, topicHref } from "./route";
import { WriteButton } from "./write";

export function Replicas({ partition }: { partition: Partition }) {
  return (
    <span class="row replicas">
      {partition.leader === null && (
        <Badge tone="bad" icon="cross">
          no leader
        </Badge>
      )}
      {partition.replicas.map((node) => {
        const [role, tone, icon] =
          node === partition.leader
            ? (["leader", "accent", "star"] as const)
            : partition.in_sync_replicas.includes(node)
              ? (["in sync", "good", "check"] as const)
              : (["out of sync", "warn", "alert"] as const);
        return (
          <Badge key={node} tone={tone} icon={icon}>
            node {node} {role}
          </Badge>
        );
      })}
    </span>
  );
}

export function PartitionJump({ topic, count }: { topic: string; count: number }) {
  if (count < 2) return null;
  return (
    <form class="row" onSubmit={submitting((fields) => location.assign(partitionHref(topic, Number(fields.partition))))}>
      <input
        name="partition"
        type="number"
        class="short"
        required
        min={0}
        max={count - 1}
        aria-label="Partition"
        placeholder={`0–${count - 1}`}
      />
      <button type="submit" class="button">
        Open partition
      </button>
    </form>
  );
}

function Partitions({ data: { topic, partitions }, skip }: { data: Topic; skip: number }) {
  return (
    <div class="card flush">
      <Table
        label="Partitions"
        rows={partitions}
        keyOf={(row) => row.partition}
        empty="There are no partitions on this page."
        columns={[
          {
            title: "Partition",
            class: "name",
            cell: (row) => (
              <a href={partitionHref(topic.name, row.partition)}>
                {topic.name}-{row.partition}
              </a>
            ),
          },
          { title: "Replicas", cell: (row) => <Replicas partition={row} /> },
          { title: "Log start", class: "number wide", cell: (row) => row.start_offset ?? "–" },
          { title: "Last stable", class: "number wide", cell: (row) => row.last_stable_offset ?? "–" },
          { title: "High watermark", class: "number", cell: (row) => row.high_watermark ?? "–" },
          { title: "Size", class: "number wide", cell: (row) => size(row.size_bytes) },
        ]}
      />
      <Pager skip={skip} total={topic.partition_count} />
    </div>
  );
}

function Latest({ topic, query }: { topic: string; query: URLSearchParams }) {
  const filter = query.get("filter") ?? "";
  const live = useLive<LatestRecords>(withQuery(`${topicPath(topic)}/records`, { filter, limit: recordsPerPage }), filter ? 5000 : 1000);
  return (
    <section class="card flush" aria-label="Latest records">
      <div class="row toolbar">
        <Search label="Filter by key, value or header" parameter="filter" value={filter} />
        <FormatChoice query={query} />
      </div>
      <Loaded live={live}>
        {({ records, scan_limited }) => (
          <>
            {scan_limited && <Notice>Only the latest part of the topic was read. Open a partition to search all of it.</Notice>}
            <RecordTable
              topic={topic}
              records={records.toReversed()}
              query={query}
              merged
              empty={
                filter ? "No record that was read has that text." : "This topic has no records. New ones appear here as they are written."
              }
            />
          </>
        )}
      </Loaded>
      <SelectedRecord topic={topic} query={query} />
    </section>
  );
}

const tabs = { partitions: "Partitions", records: "Latest records", settings: "Settings" };

export function TopicPage({ topic, query }: { topic: string; query: URLSearchParams }) {
  const [tab, skip] = [query.get("tab") ?? "partitions", numberIn(query, "skip") ?? 0];
  const live = useLive<Topic>(withQuery(topicPath(topic), { skip, limit: pageSize }));
  const summary = live.data?.topic;
  const links = Object.entries(tabs).map(([key, label]) => ({ label, href: topicHref(topic, { tab: key }), current: key === tab }));
  return (
    <>
      <Heading title={topic} trail={[{ label: "Topics", href: href("/") }]} badges={summary && <HealthBadges health={summary} />}>
        {summary && !summary.internal && <WriteButton topic={summary} />}
      </Heading>
      <Loaded live={live}>
        {(data) => (
          <>
            <Facts
              facts={{
                Partitions: figure(data.topic.partition_count),
                Replicas: data.topic.replication_factor,
                Offsets: figure(data.topic.offsets),
                Size: size(data.topic.size_bytes),
              }}
            />
            <div class="row spread">
              <Tabs label="Topic" links={links} />
              <PartitionJump topic={topic} count={data.topic.partition_count} />
            </div>
            {tab === "records" ? (
              <Latest topic={topic} query={query} />
            ) : tab === "settings" ? (
              <Configs path={`${topicPath(topic)}/configs`} query={query} />
            ) : (
              <>
                <Partitions data={data} skip={skip} />
                <SomeFindings about={{ topic }} />
              </>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
