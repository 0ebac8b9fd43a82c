// What the server and the exports give a page. docs/simulator.md describes the trace.

export type ByName<T> = Record<string, T | undefined>;

export interface PartitionState {
  topic: string;
  partition: number;
  start_offset: number;
  high_watermark: number;
  last_stable_offset: number;
  log?: ByName<{ key?: string; value?: string; batch?: number; transaction?: string; marker?: "commit" | "abort" }>;
  leader?: number;
  leader_epoch?: number;
  replicas?: ByName<{ end: number; in_sync: boolean }>;
}

export interface GroupCursor {
  committed?: number;
  pending?: number;
  processed?: ByName<number>;
  start_offset?: number;
  end_offset?: number;
  records?: ByName<{ state: string; deliveries: number; owner?: string }>;
}

export interface NodeState {
  up: boolean;
  cut_off: boolean;
  status?: string;
  delay_ms?: number;
  cut_from?: ByName<boolean>;
}

export interface State {
  broker?: { status: string };
  nodes?: ByName<NodeState>;
  partitions?: ByName<PartitionState>;
  actors?: ByName<{ status: string; assigned?: string[]; positions?: ByName<number>; transaction?: string }>;
  groups?: ByName<{ type: string; generation?: number; rebalancing?: boolean; partitions?: ByName<GroupCursor> }>;
}

export interface TraceEvent {
  at_ms: number;
  kind: string;
  actor?: string;
  group?: string;
  topic?: string;
  partition?: number;
  offset?: number;
  offsets?: number[];
  cause?: string;
  error?: string;
  text?: string;
  patch?: State;
  exchange?: number;
}

export interface Actor {
  name: string;
  type: string;
  group?: string;
  topics?: string[];
  output?: string;
  config: Record<string, string>;
}

export interface Place {
  topic: string;
  partition: number;
  offset: number;
}

export interface GroupVerdict {
  once: number;
  lost: Place[];
  duplicated: Place[];
  waiting: Place[];
  reasons: { kind: string; topic: string; partition: number; first_offset: number; last_offset: number; explanation: string }[];
}

export interface Exchange {
  api: string;
  version: number;
  at_ms: number;
  request: string;
  response?: string;
}

export interface Setting {
  name: string;
  values: Record<string, string>;
}

export interface Trace {
  name: string;
  title: string;
  subject?: string;
  duration_ms: number;
  actors: Actor[];
  settings: Setting[];
  steps: { at_ms: number; title: string; text: string; events: number }[];
  state: State;
  events: TraceEvent[];
  outcome: Record<string, GroupVerdict>;
  writes: Record<string, { repeated: Place[]; missing: string[] }>;
  takeaway?: string;
  exchanges?: Exchange[];
  unmet: string[];
}

export interface Run {
  trace: Trace;
  seed: string;
  yaml: string;
  /** Set for a real application's run, which has no scenario: the command that repeats it. */
  replay?: string;
  configs: { kind: string; name: string; settings: Record<string, string> }[];
  settings: ByName<{ text: string; choices?: string[] }>;
  reading: { title: string; url: string }[];
}

export interface Entry {
  name: string;
  title: string;
  subject: string;
  takeaway: string;
  settings: string[];
  steps: number;
  loses: boolean;
  duplicates: boolean;
}

export interface Opening {
  host: "server" | "site" | "file";
  console?: string;
  embedded?: boolean;
  error?: string;
  /** Only on the index, whose run is the one that it shows off. */
  catalog?: Entry[];
  run?: Run;
  related?: Entry[];
}

export interface Move {
  at_ms: number;
  do: string;
  actor?: string;
  node?: string;
  group?: string;
  topic?: string;
  records?: string[];
  api?: string;
}

/** A reader's changes to a scenario. */
export interface Changes {
  seed: string;
  set: string[];
  moves: Move[];
  yaml: string;
}

export function entries<T>(members: ByName<T> | undefined): [string, T][] {
  return Object.entries(members ?? {}) as [string, T][];
}

export function partitionName(of: { topic?: string; partition?: number }): string {
  return `${of.topic}-${of.partition}`;
}

export function seconds(millis: number): string {
  return `${Number((millis / 1000).toFixed(3))} s`;
}

export function count(n: number, noun: string): string {
  return `${n} ${noun}${n === 1 ? "" : "s"}`;
}
