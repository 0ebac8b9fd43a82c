// Turns a world into the props of the partition view that the console also uses.
import type { Lane, LogRecord, Mark, PartitionLogProps, Pointer, Replica } from "../views/log";
import type { RecordState } from "../views/states";
import { entries, type NodeState, type PartitionState } from "./data";
import { recordKey, type World } from "./world";

const shareStates: Record<string, RecordState> = { available: "available", acquired: "acquired", acknowledged: "accepted" };

function pointer(kind: Pointer["kind"], offset: number | undefined, owner?: string): Pointer[] {
  return offset === undefined ? [] : [{ kind, offset, owner }];
}

function laneOf(world: World, group: string, name: string, offsets: number[]): Lane {
  const cursor = world.state.groups?.[group]?.partitions?.[name] ?? {};
  const members = world.trace.actors.filter((actor) => actor.group === group);
  // A trace moves a position by the records that are polled. A commit shows that it has also passed markers and aborted records.
  const caughtUp = (position: number | undefined) => {
    const log = world.state.partitions?.[name]?.log;
    let offset = position;
    while (offset !== undefined && offset < (cursor.committed ?? 0) && (log?.[offset]?.marker || log?.[offset]?.transaction === "aborted"))
      offset++;
    return offset === cursor.committed ? offset : position;
  };
  const positions = members.flatMap((member) =>
    pointer("position", caughtUp(world.state.actors?.[member.name]?.positions?.[name]), member.name),
  );
  const behind = Math.max(cursor.committed ?? 0, cursor.start_offset ?? 0, world.positioned.get(`${group} ${name}`) ?? 0);
  const passed = positions.length > 0 ? Math.max(...positions.map(({ offset }) => offset)) : behind;
  const ended = world.applied === world.trace.events.length;

  // The verdict says which records are lost and duplicated. This only picks the moment from which to show it.
  const markOf = (offset: number): Omit<Mark, "offset"> | undefined => {
    const key = recordKey(group, name, offset);
    const share = cursor.records?.[offset];
    const count = cursor.processed?.[offset] ?? 0;
    const holder = members.find((member) => world.hands.get(member.name)?.has(key))?.name;
    const shared = share && { state: shareStates[share.state] ?? "archived", count: share.deliveries, owner: share.owner };
    const gone = !holder && offset < passed && world.applied > (world.lastDelivery.get(key) ?? -1);
    if (shared?.state === "archived" && count === 0) return shared;
    if (world.lost.has(key) && (ended || gone)) return { state: "lost" };
    if (count > 1 && world.duplicated.has(key)) return { state: "duplicated", count };
    if (shared) return shared;
    if (holder) return { state: "fetched", owner: holder };
    return count > 0 ? { state: "processed", count } : undefined;
  };
  return {
    name: group,
    marks: offsets.flatMap((offset) => {
      const mark = markOf(offset);
      return mark ? [{ offset, ...mark }] : [];
    }),
    pointers: [
      ...pointer("commit", cursor.committed),
      ...pointer("share-start", cursor.start_offset),
      ...pointer("share-end", cursor.end_offset),
      ...positions,
      ...pointer("pending", cursor.pending),
    ],
  };
}

function recordOf(world: World, name: string, partition: PartitionState, offset: number): LogRecord[] {
  const pending = offset >= partition.high_watermark && offset < (partition.replicas?.[partition.leader ?? -1]?.end ?? 0);
  const stored = partition.log?.[offset] ?? (pending ? { value: "…" } : undefined);
  if (!stored) return [];
  let state: RecordState | undefined;
  if (offset >= partition.high_watermark) state = "uncommitted";
  else if (stored.transaction === "open" || stored.transaction === "aborted") state = stored.transaction;
  else if (world.duplicated.has(recordKey("", name, offset))) state = "duplicated";
  return [{ ...stored, offset, state }];
}

export function nodeTrouble(node: NodeState | undefined): string | undefined {
  if (node?.status === "paused") return "paused";
  if (node && !node.up) return "down";
  if (node?.cut_off) return "cut off";
  const unreached = entries(node?.cut_from).flatMap(([other, cut]) => (cut ? [other] : []));
  if (unreached.length > 0) return `no link to ${unreached.join(" or ")}`;
  return node?.delay_ms ? "slow" : undefined;
}

function replicasOf(world: World, partition: PartitionState): Replica[] {
  return entries(partition.replicas).map(([node, replica]) => ({
    node,
    end: replica.end,
    leader: `${partition.leader}` === node,
    inSync: replica.in_sync,
    trouble: nodeTrouble(world.state.nodes?.[node]),
  }));
}

export function logOf(world: World, name: string, partition: PartitionState, from: number, to: number): PartitionLogProps {
  const { actors } = world.trace;
  const offsets = Array.from({ length: to - from }, (_, i) => from + i);
  const groups = new Set(actors.flatMap((actor) => (actor.group && actor.topics?.includes(partition.topic) ? [actor.group] : [])));
  const transactional = actors.some((actor) => actor.config["transactional.id"] && (actor.output ?? partition.topic) === partition.topic);
  return {
    name,
    from,
    to,
    records: offsets.flatMap((offset) => recordOf(world, name, partition, offset)),
    pointers: [
      ...pointer("high-watermark", partition.high_watermark),
      ...pointer("last-stable", transactional ? partition.last_stable_offset : undefined),
      ...pointer("log-start", partition.start_offset || undefined),
    ],
    lanes: [...groups].map((group) => laneOf(world, group, name, offsets)),
    replicas: replicasOf(world, partition),
    follow: world.focus.get(name),
  };
}
