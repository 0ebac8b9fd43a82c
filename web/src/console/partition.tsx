// The record browser.
import { useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { Badge, Notice } from "../views/shell";
import { type FindingList, type ReaderList, type RecordPage, type Topic, topicPath, withQuery } from "./api";
import { covers, Drawing, extentOf } from "./drawing";
import { FindingLine, findingKinds, SomeFindings } from "./findings";
import { figure, name, span } from "./format";
import { useLive } from "./live";
import { Heading, Loaded, Search, Step, submitting } from "./parts";
import { FormatChoice, RecordTable, recordsPerPage, SelectedRecord, select, selection } from "./records";
import { go, groupHref, href, numberIn, topicHref } from "./route";
import { PartitionJump, Replicas } from "./topic";
import { WriteButton } from "./write";

const mostExplained = 4;
const nowhere = { offset: null, time: null, before: null };

function Seek({ tailing }: { tailing: boolean }) {
  const [by, setBy] = useState("offset");
  const seek = ({ offset, time }: Record<string, string>) =>
    go({ ...nowhere, order: null, ...(time ? { time: Math.max(new Date(time).getTime(), 0) } : { offset: Number(offset) }) });
  return (
    <form class="row" aria-label="Seek" onSubmit={submitting(seek)}>
      <select aria-label="Seek by" value={by} onChange={(event) => setBy(event.currentTarget.value)}>
        <option value="offset">Offset</option>
        <option value="time">Time</option>
      </select>
      {by === "offset" ? (
        <input key="offset" name="offset" type="number" class="short" min={0} max={Number.MAX_SAFE_INTEGER} required aria-label="Offset" />
      ) : (
        <input key="time" name="time" type="datetime-local" step={1} required aria-label="Time" />
      )}
      <button type="submit" class="button">
        Seek
      </button>
      <button
        type="button"
        class={tailing ? "button primary" : "button"}
        aria-pressed={tailing}
        onClick={() => go({ ...nowhere, order: null })}
      >
        <Icon name={tailing ? "check" : "next"} /> Tail
      </button>
    </form>
  );
}

function Paging({ page, filtered, order }: { page: RecordPage; filtered: boolean; order: string }) {
  const older = page.from_offset > page.start_offset;
  return (
    <nav class="row pager" aria-label="Pages">
      <span class="muted small">
        {page.next_offset > page.from_offset &&
          `${filtered ? "Searched offsets" : "Offsets"} ${span(page.from_offset, page.next_offset - 1)}, ${order} first`}
      </span>
      <Step enabled={older} onClick={() => go({ ...nowhere, offset: 0, order: null })}>
        <Icon name="previous" /> Start
      </Step>
      <Step enabled={older} onClick={() => go({ ...nowhere, before: page.from_offset, order })}>
        <Icon name="left" /> Older
      </Step>
      <Step enabled={page.next_offset < page.high_watermark} onClick={() => go({ ...nowhere, offset: page.next_offset, order })}>
        Newer <Icon name="right" />
      </Step>
    </nav>
  );
}

function Readers({ list }: { list: ReaderList }) {
  if (list.readers.length === 0) return null;
  return (
    <p class="row small readers">
      <span class="muted">Read by</span>
      {list.readers.map((reader) => (
        <span key={reader.group}>
          <a href={groupHref(reader.group, reader.type)}>{name(reader.group)}</a> <span class="muted">lag {figure(reader.lag)}</span>
        </span>
      ))}
      {list.truncated && <span class="muted">and perhaps others</span>}
    </p>
  );
}

export function PartitionPage({ topic, partition, query }: { topic: string; partition: number; query: URLSearchParams }) {
  const place = { offset: numberIn(query, "offset"), time: numberIn(query, "time"), before: numberIn(query, "before") };
  const forward = place.offset !== undefined || place.time !== undefined;
  const tailing = !forward && place.before === undefined;
  const order = (query.get("order") ?? (forward ? "oldest" : "newest")) === "oldest" ? "oldest" : "newest";
  const filter = query.get("filter") ?? "";
  const path = topicPath(topic, partition);

  const live = useLive<RecordPage>(withQuery(`${path}/records`, { ...place, filter, limit: recordsPerPage }), filter ? 5000 : 1000);
  const about = useLive<Topic>(withQuery(topicPath(topic), { skip: partition, limit: 1 }), 5000).data;
  const readers = useLive<ReaderList>(`${path}/readers`);
  const extent = live.data && extentOf(live.data, forward);
  // A tail has no upper end, and a round lower one, so that each new record does not start a new query.
  const near = extent && { offset: Math.floor(extent.from / 100) * 100, before: tailing ? null : live.data?.next_offset };
  const audit = useLive<FindingList>(near && withQuery("/audit", { topic, partition, ...near, limit: 500 }));
  const findings = (audit.data?.findings ?? []).filter((finding) => extent && finding.last_offset >= extent.from && finding.records > 0);
  const title = `${topic}-${partition}`;
  const trail = [
    { label: "Topics", href: href("/") },
    { label: topic, href: topicHref(topic) },
  ];
  const target =
    place.offset === undefined ? undefined : findings.find((finding) => finding.last_offset >= (place.offset ?? 0))?.first_offset;
  return (
    <>
      <Heading title={title} trail={trail} badges={about?.partitions[0] && <Replicas partition={about.partitions[0]} />}>
        {about && <PartitionJump topic={topic} count={about.topic.partition_count} />}
        {about?.partitions[0] && !about.topic.internal && <WriteButton topic={about.topic} partition={partition} />}
      </Heading>
      <div class="row spread">
        <Seek tailing={tailing} />
        <Search label="Filter by key, value or header" parameter="filter" value={filter} />
      </div>
      <Loaded live={live}>
        {(page) => (
          <>
            {extent && !filter && page.high_watermark > 0 && (
              <div class="card stack drawing">
                <Drawing
                  name={title}
                  page={page}
                  extent={extent}
                  readers={readers.data?.readers ?? []}
                  findings={findings}
                  follow={forward ? Math.max(target ?? 0, extent.from) : extent.to}
                  selected={selection(query)?.offset}
                  onSelect={(offset) => select(partition, offset)}
                />
                {findings
                  .slice(forward ? 0 : -mostExplained)
                  .slice(0, mostExplained)
                  .map((finding) => (
                    <FindingLine key={`${finding.id} ${finding.group}`} finding={finding} />
                  ))}
                <Loaded live={readers}>{(list) => <Readers list={list} />}</Loaded>
              </div>
            )}
            <section class="card flush" aria-label="Records">
              <div class="row toolbar">
                <FormatChoice query={query} />
                <Paging page={page} filtered={!!filter} order={order} />
              </div>
              {page.scan_limited && (
                <Notice>
                  One request reads only so much. Press <b>{forward ? "Newer" : "Older"}</b> to {filter ? "search" : "read"} on.
                </Notice>
              )}
              <RecordTable
                topic={topic}
                records={order === "oldest" ? page.records : page.records.toReversed()}
                query={query}
                empty={
                  filter ? "No record in these offsets has that text." : "There are no records here. New ones appear as they are written."
                }
                notes={(record) =>
                  !record.marker &&
                  findings
                    .filter((finding) => covers(finding, record.offset))
                    .slice(-3)
                    .map(({ id, kind, group }) => (
                      <Badge key={`${id} ${group}`} tone={findingKinds[kind].tone} icon={findingKinds[kind].icon}>
                        <span>
                          {findingKinds[kind].label}
                          {group && `: ${name(group)}`}
                        </span>
                      </Badge>
                    ))
                }
              />
            </section>
            <SomeFindings about={{ topic, partition }} />
          </>
        )}
      </Loaded>
      <SelectedRecord topic={topic} query={query} />
    </>
  );
}
