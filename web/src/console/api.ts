// The answers of /api/v1, as internal/httpapi/openapi.yaml describes them, and the one way to ask for them.

export interface Problem {
  node: number | null;
  error: string;
}

export interface Health {
  under_replicated: number;
  offline: number;
}

export interface Cluster extends Health {
  id: string;
  controller: number | null;
  now: string;
  nodes: { id: number; address: string | null; rack: string | null; up: boolean; leaders: number; replicas: number }[];
  topics: number;
  partitions: number;
  problems: Problem[];
  bootstrap: string;
  user: string;
  faults_enabled: boolean;
}

export interface ConfigList {
  configs: { name: string; value: string | null; source: string; sensitive: boolean; documentation: string }[];
}

export interface TopicSummary extends Health {
  name: string;
  internal: boolean;
  partition_count: number;
  replication_factor: number;
  offsets: number | null;
  size_bytes: number | null;
}

export interface TopicList {
  topics: TopicSummary[];
  total: number;
  problems: Problem[];
}

export interface Partition {
  partition: number;
  leader: number | null;
  replicas: number[];
  in_sync_replicas: number[];
  start_offset: number | null;
  last_stable_offset: number | null;
  high_watermark: number | null;
  size_bytes: number | null;
}

export interface Topic {
  topic: TopicSummary;
  partitions: Partition[];
  problems: Problem[];
}

export interface Bytes {
  text?: string;
  base64?: string;
  size: number;
  truncated: boolean;
}

export interface StoredRecord {
  partition: number;
  offset: number;
  timestamp_ms: number | null;
  key: Bytes | null;
  value: Bytes | null;
  headers: { key: Bytes; value: Bytes | null }[];
  header_count: number;
  marker?: "commit" | "abort";
  transaction?: "open" | "committed" | "aborted" | "ended";
  batch: {
    first_offset: number;
    last_offset: number;
    compression: string;
    log_append_time: boolean;
    leader_epoch: number;
    producer_id: number | null;
    producer_epoch: number | null;
  };
}

export interface RecordPage {
  records: StoredRecord[];
  from_offset: number;
  next_offset: number;
  scan_limited: boolean;
  start_offset: number;
  last_stable_offset: number;
  high_watermark: number;
}

export interface LatestRecords {
  records: StoredRecord[];
  scan_limited: boolean;
  problems: Problem[];
}

export interface TopicPartitions {
  topic: string;
  partitions: number[];
}

export interface GroupSummary {
  id: string;
  type: "classic" | "consumer" | "share";
  state: string;
  coordinator: number;
  member_count: number;
  topics: string[];
  lag: number | null;
}

export interface GroupList {
  groups: GroupSummary[];
  total: number;
  problems: Problem[];
}

export interface ShareRange {
  first_offset: number;
  last_offset: number;
  state: "available" | "acquired" | "acknowledged" | "archiving" | "archived";
  deliveries: number;
  member_id?: string;
}

export interface ShareWindow {
  start_offset: number;
  end_offset: number;
  ranges: ShareRange[];
  range_count: number;
}

export interface GroupOffset {
  topic: string;
  partition: number;
  offset: number | null;
  high_watermark: number | null;
  lag: number | null;
  owner: { member_id: string; client_id: string } | null;
  owner_count: number;
  window?: ShareWindow;
}

export interface LagSample {
  at: string;
  lag: number;
}

export interface GroupDetail {
  group: GroupSummary;
  assignor: string;
  members: { id: string; instance_id: string | null; client_id: string; host: string; assignment: TopicPartitions[] }[];
  offsets: GroupOffset[];
  offset_count: number;
  lag_history: LagSample[];
  problems: Problem[];
}

export interface Reader {
  group: string;
  type: GroupSummary["type"];
  offset: number;
  lag: number | null;
  window?: ShareWindow;
}

export interface ReaderList {
  readers: Reader[];
  truncated: boolean;
  problems: Problem[];
}

export interface TransactionList {
  transactions: {
    transactional_id: string;
    state: string;
    producer_id: number;
    producer_epoch: number;
    started_at: string;
    timeout_ms: number;
    topics: TopicPartitions[];
  }[];
  total: number;
  now: string;
  problems: Problem[];
}

export interface Finding {
  id: number;
  kind: "skipped" | "redelivered" | "at-risk" | "aborted-read" | "archived" | "duplicate-write";
  cause: string;
  group: string;
  topic: string;
  partition: number;
  first_offset: number;
  last_offset: number;
  records: number;
  certainty: "certain" | "inferred";
  expected: boolean;
  members: { role: string; client_id: string; host: string }[];
  at: string;
  explanation: string;
  fix: string;
  scenario: string;
  topic_deleted?: boolean;
}

/** Something that the audit could not see, so that findings of some kinds may be missing. */
export interface BlindSpot {
  cause: string;
  kinds: Finding["kind"][];
  offsets?: { partition: number };
  explanation: string;
  fix: string;
}

export interface FindingList {
  findings: Finding[];
  total: number;
  covered: { groups: number; partitions: number; served: number; committed: number };
  blind_spots: BlindSpot[];
  dropped: number;
  problems: Problem[];
}

export interface RuleList {
  rules: ({ id: number; fault: string; matched: number; fired: number } & Record<string, string | number>)[];
}

export type Query = Record<string, string | number | boolean | null | undefined>;

/** Leaves out the parameters that have no value. */
export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value == null || value === "" ? [] : [[name, String(value)]]));
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export function topicPath(topic: string, partition?: number): string {
  return `/topics/${encodeURIComponent(topic)}${partition === undefined ? "" : `/partitions/${partition}`}`;
}

/** An answer that is not a success, or with status 0 none at all. */
export class Refusal extends Error {
  readonly status: number;
  constructor(status: number, message: string) {
    super(message.charAt(0).toUpperCase() + message.slice(1) + (message.endsWith(".") ? "" : "."));
    this.status = status;
  }
}

export async function request<T>(path: string, init: RequestInit = {}): Promise<T> {
  let response: Response;
  let body: unknown;
  try {
    // From the origin, as fetch refuses a path that would inherit a user and password from the page's address.
    response = await fetch(`${location.origin}/api/v1${path}`, init);
    body = await response.json();
  } catch {
    throw new Refusal(0, "the broker does not answer");
  }
  if (!response.ok) throw new Refusal(response.status, (body as { error?: string }).error ?? response.statusText);
  return body as T;
}

export function post<T>(path: string, body: unknown): Promise<T> {
  return request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}
