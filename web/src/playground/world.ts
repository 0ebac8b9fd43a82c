// The state of a trace after some of its events, with what only the events can tell.
import { entries, type Place, partitionName, type State, type Trace, type TraceEvent } from "./data";

type Members = Record<string, unknown>;

/** Applies a JSON Merge Patch. Objects have no prototype, as an actor may be named "constructor". */
function merge(into: Members, patch: object): Members {
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) {
      delete into[name];
    } else if (typeof value === "object" && !Array.isArray(value)) {
      into[name] = merge((into[name] as Members | undefined) ?? Object.create(null), value);
    } else {
      into[name] = value;
    }
  }
  return into;
}

export function recordKey(group: string | undefined, partition: string, offset: number): string {
  return `${group} ${partition} ${offset}`;
}

function keys(group: string, places: Place[]): string[] {
  return places.map((place) => recordKey(group, partitionName(place), place.offset));
}

const ends = new Set(["crash", "stop", "fail"]);

/** It moves forward in place, and back by starting again. */
export class World {
  state: State = {};
  applied = 0;
  /** The records that each actor has polled and not yet processed, by recordKey. */
  hands = new Map<string, Map<string, { partition: string; offset: number }>>();
  processed = new Map<string, number>();
  /** Where each group was last positioned, by "GROUP PARTITION". */
  positioned = new Map<string, number>();
  /** The offset of each partition's latest event. */
  focus = new Map<string, number>();

  /** The verdict, by recordKey; a repeated write has the group "". */
  readonly lost = new Set<string>();
  readonly duplicated = new Set<string>();
  /** The index of the last event that gave a lost record to its group. */
  readonly lastDelivery = new Map<string, number>();
  /** The offsets that each partition has over the whole run. */
  readonly extents = new Map<string, { from: number; to: number }>();

  constructor(readonly trace: Trace) {
    for (const [group, verdict] of Object.entries(trace.outcome)) {
      for (const key of keys(group, verdict.lost)) this.lost.add(key);
      for (const key of keys(group, verdict.duplicated)) this.duplicated.add(key);
    }
    for (const key of Object.values(trace.writes).flatMap((topic) => keys("", topic.repeated))) this.duplicated.add(key);
    this.measure(trace.state);
    trace.events.forEach((event, index) => {
      this.measure(event.patch);
      if (event.kind !== "poll") return;
      for (const offset of event.offsets ?? []) this.lastDelivery.set(recordKey(event.group, partitionName(event), offset), index);
    });
    this.rewind();
  }

  private measure(state: State | undefined) {
    for (const [name, partition] of entries(state?.partitions)) {
      const from = partition?.start_offset ?? 0;
      const extent = this.extents.get(name) ?? { from, to: from };
      const held = entries(partition?.replicas).map(([, replica]) => replica?.end ?? 0);
      this.extents.set(name, { from: extent.from, to: Math.max(extent.to, partition?.high_watermark ?? 0, ...held) });
    }
  }

  private rewind() {
    this.state = merge(Object.create(null), this.trace.state);
    this.applied = 0;
    for (const map of [this.hands, this.processed, this.positioned, this.focus]) map.clear();
  }

  moveTo(events: number): this {
    if (events < this.applied) this.rewind();
    for (const event of this.trace.events.slice(this.applied, events)) this.apply(event);
    this.applied = events;
    return this;
  }

  private apply(event: TraceEvent) {
    const { kind, actor = "", group, offset } = event;
    const partition = partitionName(event);
    const hand = this.hands.get(actor) ?? new Map();
    const focus = offset ?? event.offsets?.[0];
    merge(this.state as Members, event.patch ?? {});
    this.hands.set(actor, hand);
    if (focus !== undefined) this.focus.set(partition, focus);
    if (kind === "poll") {
      for (const polled of event.offsets ?? []) hand.set(recordKey(group, partition, polled), { partition, offset: polled });
    } else if (kind.startsWith("process") && offset !== undefined) {
      hand.delete(recordKey(group, partition, offset));
      if (kind === "process") this.processed.set(actor, (this.processed.get(actor) ?? 0) + 1);
    } else if (kind === "position" && offset !== undefined) {
      this.positioned.set(`${group} ${partition}`, offset);
    } else if (ends.has(kind) || (kind === "transaction" && event.cause === "abort")) {
      hand.clear();
    }
  }
}
