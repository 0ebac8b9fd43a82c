import { Icon, type IconName } from "../views/icon";
import { Badge, Notice, type Tone } from "../views/shell";
import type { RecordState } from "../views/states";
import { type BlindSpot, type Finding, type FindingList, type Query, withQuery } from "./api";
import { counted, figure, localTime, name, span, visible } from "./format";
import { useLive } from "./live";
import { Heading, Loaded, Pager, pageSize } from "./parts";
import { adjust, groupHref, href, hrefWith, numberIn, offsetHref } from "./route";

/** The gravest first. */
export const findingKinds: Record<Finding["kind"], { label: string; tone: Tone; icon: IconName; state: RecordState }> = {
  skipped: { label: "skipped", tone: "bad", icon: "cross", state: "skipped" },
  archived: { label: "archived", tone: "plain", icon: "archive", state: "archived" },
  redelivered: { label: "redelivered", tone: "warn", icon: "copy", state: "redelivered" },
  "duplicate-write": { label: "duplicate write", tone: "warn", icon: "copy", state: "duplicated" },
  "aborted-read": { label: "aborted read", tone: "warn", icon: "alert", state: "flagged" },
  "at-risk": { label: "at risk", tone: "warn", icon: "alert", state: "flagged" },
};

const maxBlindSpotsShown = 10;

const keyOf = (finding: Finding) => finding.id || `${finding.topic} ${finding.partition} ${finding.group}`;

function FindingCard({ finding }: { finding: Finding }) {
  const { label, icon, tone } = findingKinds[finding.kind];
  const { topic, partition, first_offset, last_offset } = finding;
  const place = `${topic}-${partition} at ${finding.records > 0 ? span(first_offset, last_offset) : first_offset}`;
  return (
    <li class={`card finding ${finding.expected ? "plain" : tone}`}>
      <div class="row">
        <Badge tone={finding.expected ? "plain" : tone} icon={icon}>
          {label}
        </Badge>
        <code>{finding.cause}</code>
        {finding.certainty === "inferred" && <Badge>inferred</Badge>}
        {finding.expected && <Badge icon="check">expected</Badge>}
        {finding.topic_deleted && <Badge>topic since deleted</Badge>}
        <span class="muted small end">{localTime(finding.at).slice(0, 19)}</span>
      </div>
      <p>{visible(finding.explanation)}</p>
      <p class="muted small">
        <b>Fix:</b> {finding.fix}
      </p>
      {finding.members.length > 0 && (
        <p class="muted small">
          <b>Who:</b>{" "}
          {finding.members.map((member) => `${member.role} ${name(member.client_id)} at ${member.host.replace(/^\//, "")}`).join("; ")}
        </p>
      )}
      <p class="row small links">
        {finding.topic_deleted ? <span class="muted">{place}</span> : <a href={offsetHref(topic, partition, first_offset)}>{place}</a>}
        {finding.group && <a href={groupHref(finding.group)}>Group {name(finding.group)}</a>}
        <a href={`/playground/${finding.scenario}`}>See why in the playground</a>
      </p>
    </li>
  );
}

/** Takes findings as the API orders them, and draws the newest first. */
function FindingCards({ findings }: { findings: Finding[] }) {
  if (findings.length === 0) return null;
  return (
    <ul class="stack findings" aria-label="Findings">
      {findings.toReversed().map((finding) => (
        <FindingCard key={keyOf(finding)} finding={finding} />
      ))}
    </ul>
  );
}

/** A finding in a sentence, to stand under the drawing of its offsets. */
export function FindingLine({ finding }: { finding: Finding }) {
  const { label, icon, tone } = findingKinds[finding.kind];
  return (
    <p class="small">
      <Badge tone={finding.expected ? "plain" : tone} icon={icon}>
        {label}
      </Badge>{" "}
      {visible(finding.explanation)} <a href={`/playground/${finding.scenario}`}>See why</a>
    </p>
  );
}

/** The last few findings about something, if it has any. With the audit off it has none. */
export function SomeFindings({ about }: { about: Query }) {
  const { data } = useLive<FindingList>(withQuery("/audit", { ...about, limit: 3 }), 3000);
  if (!data?.findings.length) return null;
  return (
    <section class="stack">
      <header class="row spread">
        <h2>Findings</h2>
        {data.total > data.findings.length && <a href={href("/findings", about)}>All {figure(data.total)}</a>}
      </header>
      <FindingCards findings={data.findings} />
    </section>
  );
}

/** The API chooses blind spots only by group and topic. An empty kind or partition stands for all. */
function spotsThatMatter(spots: BlindSpot[], kind: string, partition: string): BlindSpot[] {
  const hidesKind = (spot: BlindSpot) => !kind || spot.kinds.some((hidden) => hidden === kind);
  const reachesPartition = (spot: BlindSpot) => !partition || !spot.offsets || spot.offsets.partition === Number(partition);
  return spots.filter((spot) => hidesKind(spot) && reachesPartition(spot));
}

function BlindSpots({ spots }: { spots: BlindSpot[] }) {
  if (spots.length === 0) return null;
  const more = spots.length - maxBlindSpotsShown;
  return (
    <Notice tone="warn">
      <Icon name="alert" /> <b>The audit has {counted(spots.length, "blind spot")}, so findings may be missing.</b>
      <ul aria-label="Blind spots">
        {spots.slice(-maxBlindSpotsShown).map((spot, index) => (
          <li key={index}>
            <code>{spot.cause}</code> {visible(spot.explanation)} {spot.fix}
          </li>
        ))}
      </ul>
      {more > 0 && (
        <div>
          <code>weir audit --json</code> lists {figure(more)} more.
        </div>
      )}
    </Notice>
  );
}

/** An empty list is good news only if some group was followed, and the audit saw all that it did. */
function NoFindings({ list, isBlind, isFiltered }: { list: FindingList; isBlind: boolean; isFiltered: boolean }) {
  const nothing = isFiltered ? "nothing that matches" : "nothing";
  if (isBlind || list.problems.length > 0) return <p class="card empty">In what it could see, the audit has found {nothing}.</p>;
  if (list.covered.groups === 0) return <p class="card empty">No group has read yet, and the audit has found {nothing}.</p>;
  return (
    <p class="card empty">
      <Icon name="check" /> The audit has found {nothing}.
    </p>
  );
}

function Covered({ covered }: Pick<FindingList, "covered">) {
  return (
    <p class="muted small">
      Covered {counted(covered.groups, "group")} in {counted(covered.partitions, "partition")}: {counted(covered.served, "record")} served,{" "}
      {figure(covered.committed)} committed.
    </p>
  );
}

export function FindingsPage({ query }: { query: URLSearchParams }) {
  const skip = numberIn(query, "skip") ?? 0;
  const about = Object.fromEntries(["group", "topic", "partition"].flatMap((key) => (query.get(key) ? [[key, query.get(key) ?? ""]] : [])));
  const kind = query.get("kind") ?? "";
  const isFiltered = kind !== "" || Object.keys(about).length > 0;
  const live = useLive<FindingList>(withQuery("/audit", { ...about, kind, skip, limit: pageSize }));
  return (
    <>
      <Heading title="Findings">
        {Object.entries(about).map(([key, value]) => (
          <a key={key} class="button chip" href={hrefWith({ [key]: null, skip: null })} aria-label={`Show more than ${key} ${value}`}>
            <span>
              {key} {name(value)}
            </span>
            <Icon name="cross" />
          </a>
        ))}
        <select aria-label="Kind" value={kind} onChange={(event) => adjust({ kind: event.currentTarget.value, skip: null })}>
          <option value="">Every kind</option>
          {Object.entries(findingKinds).map(([value, { label }]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </Heading>
      <p class="muted">
        The offsets that groups skipped or were served twice. The broker sees what it served, never what an application did with it.
      </p>
      <Loaded live={live}>
        {(list) => {
          const spots = spotsThatMatter(list.blind_spots, kind, query.get("partition") ?? "");
          return (
            <>
              <BlindSpots spots={spots} />
              {list.total === 0 && <NoFindings list={list} isBlind={spots.length > 0} isFiltered={isFiltered} />}
              <FindingCards findings={list.findings} />
              <Pager skip={skip} total={list.total} />
              <Covered covered={list.covered} />
              {list.dropped > 0 && (
                <p class="muted small">The audit has forgotten {counted(list.dropped, "older finding")} to keep within its limits.</p>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}
