// The answers of /api/v1, and the one way to ask for them. `make web` generates their types from internal/httpapi/openapi.yaml.
import type { components } from "./openapi";

type Schemas = components["schemas"];

export type BlindSpot = Schemas["BlindSpot"];
export type Bytes = Schemas["Bytes"];
export type Cluster = Schemas["Cluster"];
export type ConfigList = Schemas["ConfigList"];
export type Finding = Schemas["Finding"];
export type FindingList = Schemas["FindingList"];
export type GroupDetail = Schemas["Group"];
export type GroupList = Schemas["GroupList"];
export type GroupOffset = Schemas["GroupOffset"];
export type Health = Pick<Cluster, "under_replicated" | "offline">;
export type LagSample = GroupDetail["lag_history"][number];
export type LatestRecords = Schemas["LatestRecords"];
export type Partition = Schemas["Partition"];
export type Problem = Schemas["Problems"][number];
export type Reader = ReaderList["readers"][number];
export type ReaderList = Schemas["ReaderList"];
export type RecordPage = Schemas["RecordPage"];
export type RecordTrace = Schemas["RecordTrace"];
export type RuleList = Schemas["RuleList"];
export type RuleStatus = Schemas["RuleStatus"];
export type Search = NonNullable<Trace["search"]>;
export type ShareRange = ShareWindow["ranges"][number];
export type ShareWindow = Schemas["ShareWindow"];
export type Step = Schemas["Step"];
export type StoredRecord = Schemas["Record"];
export type Topic = Schemas["Topic"];
export type TopicList = Schemas["TopicList"];
export type TopicPartitions = Schemas["TopicPartitions"][number];
export type TopicSummary = Schemas["TopicSummary"];
export type Trace = Schemas["Trace"];
export type TransactionList = Schemas["TransactionList"];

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
