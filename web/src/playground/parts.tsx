// Small parts that several panels share.
import type { ComponentChildren } from "preact";
import { Badge, Notice, Shell } from "../views/shell";
import { count, type Entry, type Opening } from "./data";
import { indexAddress, pageAddress } from "./link";
import type { Origin, Session } from "./session";

export function Page({ opening, children }: { opening: Opening; children: ComponentChildren }) {
  const index = indexAddress(opening);
  const links = [
    ...(opening.console ? [{ label: "Console", href: opening.console }] : []),
    ...(index ? [{ label: "Playground", href: index, current: true }] : []),
  ];
  return (
    <Shell home={opening.console ?? index} links={links}>
      {children}
    </Shell>
  );
}

export function Panel({ title, aside, children }: { title: string; aside?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="card stack panel" aria-label={title}>
      <header class="row">
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Text in which `backticks` mark code. */
export function Prose({ text }: { text: string }) {
  return <>{text.split("`").map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

export function Failure({ session, origin }: { session: Session; origin: Origin }) {
  return session.failure?.origin !== origin ? null : (
    <Notice tone="bad">
      <Prose text={session.failure.message} />
    </Notice>
  );
}

export function ScenarioCards({ opening, scenarios }: { opening: Opening; scenarios: Entry[] }) {
  return (
    <ul class="scenarios">
      {scenarios.map((entry) => (
        <li key={entry.name} class="card">
          <h3>
            <a href={pageAddress(opening, entry.name)}>{entry.title}</a>
          </h3>
          <p class="muted small">{entry.takeaway}</p>
          <div class="row">
            <code class="muted">{entry.name}</code>
            {entry.loses && (
              <Badge tone="bad" icon="cross">
                loses
              </Badge>
            )}
            {entry.duplicates && (
              <Badge tone="warn" icon="copy">
                duplicates
              </Badge>
            )}
            {!entry.loses && !entry.duplicates && <Badge>{count(entry.steps, "step")}</Badge>}
          </div>
        </li>
      ))}
    </ul>
  );
}
