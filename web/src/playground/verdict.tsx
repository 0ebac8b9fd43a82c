import { Badge, Notice } from "../views/shell";
import { count, partitionName, type Trace } from "./data";
import { Panel } from "./parts";
import type { Session, Take } from "./session";

/** The whole run's verdict in a few words. */
export function Summary({ trace }: { trace: Trace }) {
  const [groups, topics] = [Object.values(trace.outcome), Object.values(trace.writes)];
  const sum = (lists: unknown[][]) => lists.reduce((total, list) => total + list.length, 0);
  const lost = sum([...groups.map((group) => group.lost), ...topics.map((topic) => topic.missing)]);
  const duplicated = sum([...groups.map((group) => group.duplicated), ...topics.map((topic) => topic.repeated)]);
  return (
    <span class="row summary">
      {lost > 0 && (
        <Badge tone="bad" icon="cross">
          {lost} lost
        </Badge>
      )}
      {duplicated > 0 && (
        <Badge tone="warn" icon="copy">
          {duplicated} duplicated
        </Badge>
      )}
      {lost + duplicated === 0 && (
        <Badge tone="good" icon="check">
          none lost or duplicated
        </Badge>
      )}
    </span>
  );
}

function describe({ changes, written }: Take, seed: string): string {
  const parts = [
    changes.yaml && "edited",
    ...changes.set,
    changes.seed !== seed && `seed ${changes.seed}`,
    changes.moves.length > 0 && count(changes.moves.length, "move"),
  ];
  return written ? parts.filter(Boolean).join(", ") : "as written";
}

const mostReasons = 6;

function Outcome({ label, take, seed }: { label: string; take: Take; seed: string }) {
  const { trace } = take.run;
  return (
    <section class="outcome stack" aria-label={label}>
      <header>
        <div class="row">
          <h3>{label}</h3>
          <Summary trace={trace} />
        </div>
        <code class="muted">{describe(take, seed)}</code>
      </header>
      {Object.entries(trace.outcome).map(([name, group]) => (
        <div key={name}>
          <p>
            <b>Group {name}:</b> {group.once} processed once, {group.lost.length} lost, {group.duplicated.length} duplicated
            {group.waiting.length > 0 && `, ${group.waiting.length} still to come`}
          </p>
          {group.reasons.slice(0, mostReasons).map((reason) => (
            <p key={reason} class={`reason ${reason.kind === "lost" ? "bad" : "warn"}`}>
              <b>
                {reason.first_offset === reason.last_offset
                  ? `Offset ${reason.first_offset}`
                  : `Offsets ${reason.first_offset}-${reason.last_offset}`}{" "}
                of {partitionName(reason)} {reason.kind}:
              </b>{" "}
              {reason.explanation}.
            </p>
          ))}
          {group.reasons.length > mostReasons && <p class="muted">And {count(group.reasons.length - mostReasons, "more range")}.</p>}
        </div>
      ))}
      {Object.entries(trace.writes).map(([name, { repeated, missing }]) => [
        repeated.length > 0 && (
          <p key="repeated" class="reason warn">
            <b>Topic {name}:</b> a producer's retries stored {count(repeated.length, "record")} again.
          </p>
        ),
        missing.length > 0 && (
          <p key="missing" class="reason bad">
            <b>Topic {name}:</b> reported as sent, and never stored: {missing.slice(0, 20).join(", ")}
            {missing.length > 20 && " and more"}.
          </p>
        ),
      ])}
    </section>
  );
}

export function Verdict({ session }: { session: Session }) {
  const { before, original, run } = session;
  const reset = session.written && (
    <button type="button" class="button" onClick={() => session.change("settings", () => original.changes)}>
      Undo all changes
    </button>
  );
  return (
    <Panel title="Verdict" aside={reset}>
      <div class="outcomes" aria-live="polite" aria-busy={session.busy}>
        {before && <Outcome label="Before" take={before} seed={original.run.seed} />}
        <Outcome label="This run" take={session} seed={original.run.seed} />
      </div>
      {run.trace.unmet.length > 0 && <Notice tone="warn">{["The scenario expects otherwise:", ...run.trace.unmet].join("\n")}</Notice>}
    </Panel>
  );
}
