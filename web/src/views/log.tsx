// A window of one partition: its records in a row, the broker's offsets above them, and a lane for each group or replica below.
import "./log.css";
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Icon } from "./icon";
import { type Pointer, Pointers } from "./pointers";
import { type RecordState, recordStates } from "./states";

export type { Pointer };

export interface LogRecord {
  offset: number;
  key?: string | null;
  value?: string | null;
  /** The first offset of its batch. */
  batch?: number;
  marker?: "commit" | "abort";
  /** What holds for every reader, such as "open" or "aborted". */
  state?: RecordState;
}

/** What became of one offset in a lane. */
export interface Mark {
  offset: number;
  state: RecordState;
  /** Deliveries or times processed; drawn from 2 up. */
  count?: number;
  /** Who holds it. */
  owner?: string;
}

/** One group's view of the partition. */
export interface Lane {
  name: string;
  marks?: Mark[];
  pointers: Pointer[];
}

/** One node's copy of the partition. */
export interface Replica {
  node: string;
  /** The offset after the last one that it holds, committed or not. */
  end: number;
  leader: boolean;
  inSync: boolean;
  /** Such as "down" or "cut off". */
  trouble?: string;
}

export interface PartitionLogProps {
  /** Such as "orders-0". */
  name: string;
  /** The window: from its first offset, up to but without `to`. Keep it to about a hundred. */
  from: number;
  to: number;
  /** Those outside the window are left out. An offset below `end` without a record is drawn as removed. */
  records: LogRecord[];
  /** The offset after the last record; by default, the high watermark among `pointers`. */
  end?: number;
  /** The broker's offsets. */
  pointers: Pointer[];
  lanes?: Lane[];
  replicas?: Replica[];
  /** An offset to keep scrolled into view. */
  follow?: number;
  selected?: number;
  /** Makes each record a button. */
  onSelect?: (offset: number) => void;
  /** Drawn beside the name. */
  children?: ComponentChildren;
}

export function recordText(record: Pick<LogRecord, "key" | "value">): string {
  return record.key == null ? (record.value ?? "null") : `${record.key}=${record.value ?? "∅"}`;
}

function Cell({ record, log }: { record: LogRecord; log: PartitionLogProps }) {
  const look = record.state && recordStates[record.state];
  const content = record.marker ? `${record.marker} marker` : recordText(record).slice(0, 200);
  const title = `offset ${record.offset}: ${content}${look ? ` (${look.label})` : ""}`;
  const shared = {
    class: `record ${record.marker ? "marker plain" : (look?.tone ?? "accent")}`,
    title,
    "aria-label": title,
    "data-state": record.marker ? `${record.marker}-marker` : record.state,
  };
  const body = (
    <>
      {look && <Icon name={look.icon} />}
      {record.key != null && <small>{record.key.slice(0, 24)}</small>}
      <span>{record.marker ?? (record.value ?? "∅").slice(0, 24)}</span>
    </>
  );
  return log.onSelect ? (
    <button type="button" {...shared} aria-pressed={log.selected === record.offset} onClick={() => log.onSelect?.(record.offset)}>
      {body}
    </button>
  ) : (
    <div role="img" {...shared}>
      {body}
    </div>
  );
}

function LaneView({ lane, from, to }: { lane: Lane; from: number; to: number }) {
  return (
    <div class="lane" data-lane={lane.name}>
      <div class="track">
        <span class="gutter" title={lane.name}>
          {lane.name}
        </span>
        {lane.marks
          ?.filter((mark) => mark.offset >= from && mark.offset < to)
          .map(({ offset, state, count = 0, owner }) => {
            const { label, icon, tone } = recordStates[state];
            const title = `offset ${offset}: ${label}${owner ? ` by ${owner}` : ""}${count > 1 ? `, ${count} times` : ""}`;
            return (
              <span
                key={`${offset} ${state}`}
                class={`mark ${tone}`}
                style={{ "--at": offset - from }}
                role="img"
                aria-label={title}
                title={title}
                data-offset={offset}
                data-state={state}
              >
                <Icon name={icon} />
                {count > 1 ? (
                  <b>
                    <span>×</span>
                    {count}
                  </b>
                ) : (
                  owner && <small>{owner}</small>
                )}
              </span>
            );
          })}
      </div>
      <Pointers pointers={lane.pointers} from={from} to={to} />
    </div>
  );
}

function ReplicaView({ replica, from, to }: { replica: Replica; from: number; to: number }) {
  const role = replica.leader ? "leader" : replica.inSync ? "in sync" : "out of sync";
  const tone = replica.trouble ? "bad" : replica.leader ? "accent" : replica.inSync ? "good" : "warn";
  return (
    <div class={`track replica ${tone}`} data-replica={replica.node} data-in-sync={replica.inSync}>
      <span class="gutter">node {replica.node}</span>
      <span class="held" style={{ "--at": Math.max(0, Math.min(replica.end, to) - from) }} />
      <span class="role">
        <Icon name={replica.trouble ? "bolt" : replica.leader ? "star" : replica.inSync ? "check" : "alert"} />
        <b>{replica.end}</b> {replica.trouble ? `${replica.trouble}, ${role}` : role}
      </span>
    </div>
  );
}

export function PartitionLog(log: PartitionLogProps) {
  const { name, from, to, pointers, follow } = log;
  const records = new Map(log.records.map((record) => [record.offset, record]));
  const end = log.end ?? pointers.find((pointer) => pointer.kind === "high-watermark")?.offset ?? to;
  const scroller = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const box = scroller.current;
    const slot = follow === undefined ? null : box?.querySelector<HTMLElement>(`.slot[data-offset="${Math.min(follow, to - 1)}"]`);
    if (box && slot && (slot.offsetLeft < box.scrollLeft + 60 || slot.offsetLeft > box.scrollLeft + box.clientWidth - 120)) {
      box.scrollLeft = slot.offsetLeft - box.clientWidth / 2;
    }
  }, [follow, to]);
  return (
    <section
      class="log"
      aria-label={`Partition ${name}`}
      data-partition={name}
      style={{ "--slots": Math.max(to - from, 1), "--digits": `${to}`.length }}
    >
      <header class="row">
        <h3>{name}</h3>
        {log.children}
      </header>
      <div class="scroll" ref={scroller}>
        <div class="sheet">
          <Pointers pointers={pointers} from={from} to={to} above />
          <ol class="slots">
            {Array.from({ length: Math.max(to - from, 0) }, (_, i) => {
              const offset = from + i;
              const record = records.get(offset);
              const joins = (other: number) => record?.batch !== undefined && records.get(other)?.batch === record.batch;
              return (
                <li
                  key={offset}
                  class="slot"
                  data-offset={offset}
                  data-joins-previous={joins(offset - 1)}
                  data-joins-next={joins(offset + 1)}
                >
                  {record ? (
                    <Cell record={record} log={log} />
                  ) : offset < end ? (
                    <div class="gap removed" role="img" aria-label="removed" title={`offset ${offset}: removed`} />
                  ) : (
                    <div class="gap" />
                  )}
                  <span class="offset">{offset}</span>
                </li>
              );
            })}
          </ol>
          {log.replicas?.map((replica) => (
            <ReplicaView key={replica.node} replica={replica} from={from} to={to} />
          ))}
          {log.lanes?.map((lane) => (
            <LaneView key={lane.name} lane={lane} from={from} to={to} />
          ))}
        </div>
      </div>
    </section>
  );
}
