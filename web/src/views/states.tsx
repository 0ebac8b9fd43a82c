import { Icon, type IconName } from "./icon";
import { Badge, type Tone } from "./shell";

/** Each state has a shape as well as a hue, so that colour is never the only signal. */
export const recordStates = {
  open: { label: "in a transaction", icon: "clock", tone: "violet" },
  aborted: { label: "aborted", icon: "ban", tone: "plain" },
  uncommitted: { label: "not yet replicated", icon: "circle", tone: "warn" },
  fetched: { label: "polled, not yet processed", icon: "inbox", tone: "accent" },
  processed: { label: "processed", icon: "check", tone: "good" },
  available: { label: "available again", icon: "again", tone: "accent" },
  acquired: { label: "acquired", icon: "lock", tone: "violet" },
  accepted: { label: "accepted", icon: "check", tone: "good" },
  archived: { label: "archived", icon: "archive", tone: "plain" },
  lost: { label: "lost", icon: "cross", tone: "bad" },
  duplicated: { label: "duplicated", icon: "copy", tone: "warn" },
  skipped: { label: "skipped", icon: "cross", tone: "bad" },
  redelivered: { label: "redelivered", icon: "copy", tone: "warn" },
  flagged: { label: "has a finding", icon: "alert", tone: "warn" },
} as const satisfies Record<string, { label: string; icon: IconName; tone: Tone }>;

export type RecordState = keyof typeof recordStates;

export function StateBadge({ state }: { state: RecordState }) {
  const { label, icon, tone } = recordStates[state];
  return (
    <Badge tone={tone} icon={icon}>
      {label}
    </Badge>
  );
}

/** Explains the states that a page draws. */
export function Legend({ states }: { states: Iterable<RecordState> }) {
  const shown = new Set(states);
  return (
    <ul class="legend" aria-label="Legend">
      {Object.entries(recordStates)
        .filter(([state]) => shown.has(state as RecordState))
        .map(([state, { label, icon, tone }]) => (
          <li key={state} class={tone}>
            <Icon name={icon} />
            {label}
          </li>
        ))}
    </ul>
  );
}
