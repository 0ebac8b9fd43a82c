// What happened to a record, found by its key or its offset.
import "./trace.css";
import { useEffect, useState } from "preact/hooks";
import { Icon, type IconName } from "../views/icon";
import { Badge, Notice, type Tone } from "../views/shell";
import {
  type RecordTrace,
  type Refusal,
  request,
  type Search,
  type Step,
  type StoredRecord,
  type TopicList,
  type Trace,
  topicPath,
} from "./api";
import { FindingLine } from "./findings";
import { counted, figure, localTime, name, visible } from "./format";
import { useLive } from "./live";
import { Choice, Heading, Loaded, submitting } from "./parts";
import { inBrief } from "./records";
import { groupHref, href, partitionHref } from "./route";

/** A kind that a newer node names is drawn plainly. */
const looks: Record<string, [Tone, IconName]> = {
  written: ["accent", "send"],
  retried: ["plain", "again"],
  "transaction-committed": ["good", "check"],
  "transaction-aborted": ["bad", "ban"],
  "started-after": ["warn", "next"],
  served: ["accent", "inbox"],
  "commit-pending": ["plain", "clock"],
  "commit-aborted": ["warn", "ban"],
  committed: ["good", "check"],
  "moved-back": ["warn", "previous"],
  "commit-removed": ["warn", "cross"],
  acquired: ["accent", "lock"],
  "dead-lettered": ["bad", "archive"],
  removed: ["plain", "cross"],
};

interface Progress {
  trace?: Trace;
  error?: Refusal;
  running: boolean;
}

/** Asks for a trace, and follows a search's cursor to its end. `round` rises to ask again. */
function useTrace(path: string | undefined, round: number): Progress & { stop(): void } {
  const [progress, setProgress] = useState<Progress>({ running: false });
  const [cancel, setCancel] = useState<AbortController>();
  useEffect(() => {
    setProgress({ running: path !== undefined });
    if (path === undefined) return;
    const own = new AbortController();
    setCancel(own);
    const follow = async (cursor: string) => {
      const trace = await request<Trace>(cursor ? `${path}&cursor=${cursor}` : path, { signal: own.signal });
      if (own.signal.aborted) return;
      const next = trace.search?.cursor;
      setProgress({ trace, running: !!next });
      if (next) await follow(next);
    };
    follow("").catch((error: Refusal) => {
      if (!own.signal.aborted) setProgress((last) => ({ trace: last.trace, error, running: false }));
    });
    return () => own.abort();
  }, [path, round]);
  const stop = () => {
    cancel?.abort();
    setProgress((last) => ({ ...last, running: false }));
  };
  return { ...progress, stop };
}

/** A step's time is given as a span from this uncertainty on. */
const noteworthyMillis = 1000;

function Steps({ label, steps }: { label: string; steps: Step[] }) {
  return (
    <ol class="steps" aria-label={label}>
      {steps.map(({ kind, text, at, until, omitted_before }, index) => {
        const [tone, icon] = looks[kind] ?? ["plain", "circle"];
        const vague = at !== null && until !== null && Date.parse(until) - Date.parse(at) >= noteworthyMillis;
        return (
          <li key={index} class={tone}>
            <Icon name={icon} />
            <span class="muted small when">{at === null ? "time unknown" : localTime(at)}</span>
            <span>
              {omitted_before && <i class="muted">After {counted(omitted_before, "more step")}: </i>}
              {visible(text)}
              {vague && <span class="muted">, between then and {localTime(until)}</span>}
            </span>
          </li>
        );
      })}
    </ol>
  );
}

function Content({ record }: { record: StoredRecord }) {
  if (record.marker) return <p class="muted">This is a transaction's {record.marker} marker, which no application is given.</p>;
  return (
    <p class="excerpt">
      <span class="muted">Key</span> <code>{record.key ? inBrief(record.key) : "null"}</code> <span class="muted">Value</span>{" "}
      <code>{record.value ? inBrief(record.value) : "null"}</code>
    </p>
  );
}

function RecordCard({ topic, traced }: { topic: string; traced: RecordTrace }) {
  const { partition, offset, record, groups } = traced;
  const title = `Offset ${offset} of ${topic}-${partition}`;
  return (
    <section class="card stack traced" aria-label={title}>
      <header class="row">
        <h2>{record ? <a href={partitionHref(topic, partition, { offset, record: `${partition}-${offset}` })}>{title}</a> : title}</h2>
        {!record && <Badge>{traced.presence === "unread" ? "the log could not be read" : "no longer in the log"}</Badge>}
        {record?.transaction === "open" && <Badge tone="warn">its transaction is open</Badge>}
      </header>
      {record && <Content record={record} />}
      {traced.steps.length > 0 && <Steps label="The record" steps={traced.steps} />}
      {groups.length === 0 && !record?.marker && <p class="muted">The history shows no group or reader for it.</p>}
      {groups.map(({ group, steps }) => {
        const shared = steps.some((step) => step.kind === "acquired");
        const label = group ? `Group ${name(group)}` : "Readers whose group is not known";
        return (
          <div key={group}>
            <h3>{group ? <a href={groupHref(group, shared ? "share" : undefined)}>{label}</a> : label}</h3>
            <Steps label={label} steps={steps} />
          </div>
        );
      })}
      {traced.findings.map((finding, index) => (
        <FindingLine key={index} finding={finding} />
      ))}
      {traced.blind_spots.map((spot, index) => (
        <p key={index} class="small">
          <Badge icon="alert">blind spot</Badge> {visible(spot.explanation)}
        </p>
      ))}
    </section>
  );
}

function SearchSummary({ search, shown }: { search: Search; shown: number }) {
  const whole = search.searched >= search.total && search.cursor === null;
  return (
    <p role="status">
      Searched {whole ? counted(search.searched, "offset") : `${figure(search.searched)} of ${counted(search.total, "offset")}`}, and found{" "}
      {counted(search.matches, "record")} with this key.
      {search.matches > shown && ` The latest ${shown} are shown.`}
      {search.removed > 0 && ` Removed records can be traced only by their offsets (${figure(search.removed)} so far).`}
    </p>
  );
}

function TraceView({ trace }: { trace: Trace }) {
  return (
    <>
      {trace.search && <SearchSummary search={trace.search} shown={trace.records.length} />}
      {trace.gaps.length > 0 && (
        <Notice tone="warn">
          {trace.gaps.map((gap, index) => (
            <div key={index}>
              {gap.node < 0 ? "The proxy" : `Node ${gap.node}`} may lack steps from {localTime(gap.from)} to {localTime(gap.until)}:{" "}
              {gap.text}.
            </div>
          ))}
        </Notice>
      )}
      {trace.records.toReversed().map((traced) => (
        <RecordCard key={`${traced.partition}-${traced.offset}`} topic={trace.topic} traced={traced} />
      ))}
      <p class="muted small">The history goes back to {localTime(trace.history_since)}.</p>
    </>
  );
}

function TraceForm({ query, onSubmit }: { query: URLSearchParams; onSubmit(fields: Record<string, string>): void }) {
  const [by, setBy] = useState<"key" | "offset">(query.has("offset") ? "offset" : "key");
  const topics = useLive<TopicList>("/topics?limit=500", 30_000).data?.topics ?? [];
  const given = (field: string) => ({ name: field, defaultValue: query.get(field) ?? "", required: true, autocomplete: "off" });
  return (
    <form class="card stack" onSubmit={submitting(onSubmit)}>
      <div class="fields">
        <label class="field">
          <span>Topic</span>
          <input {...given("topic")} list="topics" pattern="[\w.\-]+" spellcheck={false} />
          <datalist id="topics">
            {topics.map((topic) => (
              <option key={topic.name} value={topic.name} />
            ))}
          </datalist>
        </label>
        {by === "key" ? (
          <label key="key" class="field">
            <span>Key</span>
            <input {...given("key")} class="mono" spellcheck={false} />
          </label>
        ) : (
          ["Partition", "Offset"].map((label) => (
            <label key={label} class="field">
              <span>{label}</span>
              <input {...given(label.toLowerCase())} inputMode="numeric" pattern="\d+" />
            </label>
          ))
        )}
      </div>
      <div class="row spread">
        <Choice label="Find it by" options={{ key: "By key", offset: "By offset" }} value={by} onChange={setBy} />
        <button type="submit" class="button primary">
          <Icon name="search" /> Trace
        </button>
      </div>
    </form>
  );
}

/** The API's path for what the address asks, if that is whole. */
function tracePath(query: URLSearchParams): string | undefined {
  const topic = query.get("topic");
  const fields = query.has("key") ? ["key"] : ["partition", "offset"];
  if (!topic || !fields.every((field) => query.has(field))) return undefined;
  return `${topicPath(topic)}/trace?${new URLSearchParams(fields.map((field) => [field, query.get(field) ?? ""]))}`;
}

export function TracePage({ query }: { query: URLSearchParams }) {
  const [round, setRound] = useState(0);
  const path = tracePath(query);
  const { trace, error, running, stop } = useTrace(path, round);
  const ask = (fields: Record<string, string>) => {
    if (tracePath(new URLSearchParams(fields)) === path) setRound(round + 1);
    location.hash = href("/trace", fields);
  };
  const search = trace?.search;
  const stopped = path !== undefined && !running && !error && (!trace || !!search?.cursor);
  return (
    <>
      <Heading title="Trace" />
      <p class="muted">Who wrote a record, who was served it, which commit passed it, and what removed it.</p>
      <TraceForm key={path} query={query} onSubmit={ask} />
      {running && (
        <div class="row searching">
          <progress aria-label="Progress of the search" max={search?.total} value={search?.searched} />
          <button type="button" class="button" onClick={stop}>
            <Icon name="stop" /> Stop
          </button>
        </div>
      )}
      {stopped && <Notice tone="warn">The search was stopped before its end.</Notice>}
      {(trace || error) && <Loaded live={{ data: trace, error, stale: false }}>{(data) => <TraceView trace={data} />}</Loaded>}
    </>
  );
}
