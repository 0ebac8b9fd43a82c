// A page of a live partition, in the terms of the views that also draw a simulated one.
import { type Lane, type LogRecord, type Mark, PartitionLog, type Pointer } from "../views/log";
import { Legend, type RecordState } from "../views/states";
import type { Finding, Reader, RecordPage, ShareRange } from "./api";
import { findingKinds } from "./findings";
import { name } from "./format";
import { inBrief } from "./records";

const mostSlots = 60;
const mostLanes = 8;
/** Removed offsets drawn before the log's start, where records lost to retention are marked. */
const removedSlots = 3;

export interface Extent {
  from: number;
  to: number;
}

/** The offsets to draw. A compacted page may span too many, and is then cut at the end that it was not read from. */
export function extentOf(page: RecordPage, forward: boolean): Extent {
  const from = page.from_offset === page.start_offset ? Math.max(page.from_offset - removedSlots, 0) : page.from_offset;
  const to = page.next_offset;
  return forward ? { from, to: Math.min(to, from + mostSlots) } : { from: Math.max(from, to - mostSlots), to };
}

export const shareStates: Record<ShareRange["state"], RecordState> = {
  available: "available",
  acquired: "acquired",
  acknowledged: "accepted",
  archiving: "archived",
  archived: "archived",
};

export const covers = (finding: Finding, offset: number) =>
  finding.records > 0 && finding.first_offset <= offset && offset <= finding.last_offset;

/** Where several findings cover an offset, the gravest is drawn. */
const gravity = Object.keys(findingKinds);

function laneOf(group: string, reader: Reader | undefined, findings: Finding[], offsets: number[]): Lane {
  const own = findings.filter((finding) => finding.group === group).sort((a, b) => gravity.indexOf(a.kind) - gravity.indexOf(b.kind));
  const marks = offsets.flatMap((offset): Mark[] => {
    const range = reader?.window?.ranges.find((range) => range.first_offset <= offset && offset <= range.last_offset);
    if (range) return [{ offset, state: shareStates[range.state], count: range.deliveries }];
    const finding = own.find((finding) => covers(finding, offset));
    return finding ? [{ offset, state: findingKinds[finding.kind].state }] : [];
  });
  const pointers: Pointer[] = [];
  if (reader?.type === "share") pointers.push({ kind: "share-start", offset: reader.window?.start_offset ?? reader.offset });
  else if (reader) pointers.push({ kind: "commit", offset: reader.offset });
  if (reader?.window) pointers.push({ kind: "share-end", offset: reader.window.end_offset });
  return { name: group ? name(group) : "no group", marks, pointers };
}

export function Drawing(props: {
  name: string;
  page: RecordPage;
  extent: Extent;
  readers: Reader[];
  findings: Finding[];
  follow: number;
  selected?: number;
  onSelect(offset: number): void;
}) {
  const { page, readers, findings } = props;
  const { from, to } = props.extent;
  const records = page.records.map(
    (record): LogRecord => ({
      offset: record.offset,
      key: record.key && inBrief(record.key),
      value: record.value && inBrief(record.value),
      batch: record.batch.first_offset,
      marker: record.marker,
      state: record.transaction === "open" || record.transaction === "aborted" ? record.transaction : undefined,
    }),
  );
  const pointers: Pointer[] = [{ kind: "high-watermark", offset: page.high_watermark }];
  if (page.start_offset > 0) pointers.unshift({ kind: "log-start", offset: page.start_offset });
  if (page.last_stable_offset < page.high_watermark) pointers.push({ kind: "last-stable", offset: page.last_stable_offset });

  const markers = new Set(records.filter((record) => record.marker).map((record) => record.offset));
  const offsets = Array.from({ length: to - from }, (_, i) => from + i).filter((offset) => !markers.has(offset));
  const groups = [...new Set([...findings.map((finding) => finding.group), ...readers.map((reader) => reader.group)])];
  const readerOf = (group: string) => readers.find((reader) => reader.group === group);
  const lanes = groups
    .slice(0, mostLanes)
    .sort()
    .map((group) => laneOf(group, readerOf(group), findings, offsets));
  const states = [...records, ...lanes.flatMap((lane) => lane.marks ?? [])].flatMap(({ state }) => state ?? []);
  return (
    <>
      <PartitionLog {...props} from={from} to={to} records={records} pointers={pointers} lanes={lanes} />
      {states.length > 0 && <Legend states={states} />}
      {groups.length > mostLanes && <p class="muted small">{groups.length - mostLanes} more groups are not drawn.</p>}
    </>
  );
}
