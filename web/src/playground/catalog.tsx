import { useEffect, useMemo, useState } from "preact/hooks";
import { Notice } from "../views/shell";
import { count, type Entry, type Opening, type Run } from "./data";
import { pageAddress, parameters } from "./link";
import { Page, ScenarioCards } from "./parts";
import { Playback } from "./playback";
import { Caption, PlayButton, useAutoplay } from "./player";
import { Stage } from "./stage";

function Showpiece({ opening, run }: { opening: Opening; run: Run }) {
  const playback = useMemo(() => new Playback(run.trace), [run]);
  return (
    <section class="player card showpiece" aria-label="An example" ref={useAutoplay(playback, true)}>
      <a href={pageAddress(opening, run.trace.name)}>{run.trace.title}</a>
      <Stage playback={playback} />
      <div class="dock">
        <Caption playback={playback} />
        <PlayButton playback={playback} />
      </div>
    </section>
  );
}

function matches(entry: Entry, query: string): boolean {
  const outcomes = [entry.loses && "loses lost loss", entry.duplicates && "duplicates duplicated"].filter(Boolean);
  const text = [entry.name, entry.title, entry.subject, entry.takeaway, ...entry.settings, ...outcomes].join(" ").toLowerCase();
  return query
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

export function Catalog({ opening, catalog }: { opening: Opening; catalog: Entry[] }) {
  const [query, setQuery] = useState(parameters().get("q") ?? "");
  const [subject, setSubject] = useState(parameters().get("subject") ?? "");
  useEffect(() => {
    const kept = new URLSearchParams(Object.entries({ q: query, subject }).filter(([, value]) => value)).toString();
    const timer = setTimeout(() => history.replaceState(null, "", `${location.pathname}${kept && `#${kept}`}`), 150);
    return () => clearTimeout(timer);
  }, [query, subject]);
  const subjects = [...new Set(catalog.map((entry) => entry.subject))];
  const found = catalog.filter((entry) => matches(entry, query) && (!subject || entry.subject === subject));
  return (
    <Page opening={opening}>
      <div class="hero">
        <div class="stack">
          <h1>See what happens to every record</h1>
          <p class="muted">
            {catalog.length} short stories of Kafka delivery: commits, rebalances, transactions and queues. Each is played on Weir's real
            broker, in virtual time.
          </p>
          {opening.host === "server" && (
            <p class="muted">Change a setting, crash a consumer or drop a message, and it runs again at once.</p>
          )}
        </div>
        {opening.run && <Showpiece opening={opening} run={opening.run} />}
      </div>
      <search class="row">
        <input
          type="search"
          aria-label="Search the scenarios"
          placeholder="Search, such as auto.offset.reset"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
        <div class="tabs">
          {["", ...subjects].map((name) => (
            <button key={name} type="button" aria-pressed={name === subject} onClick={() => setSubject(name)}>
              {name || "all"}
            </button>
          ))}
        </div>
      </search>
      {found.length === 0 ? (
        <Notice>No scenario {subject && `about ${subject} `}has all of those words. Try fewer, or the name of a setting.</Notice>
      ) : (
        <span class="unseen" role="status">
          {count(found.length, "scenario")}
        </span>
      )}
      {subjects.map((name) => {
        const scenarios = found.filter((entry) => entry.subject === name);
        return (
          scenarios.length > 0 && (
            <section key={name} class="stack subject" aria-label={name}>
              <h2>{name}</h2>
              <ScenarioCards opening={opening} scenarios={scenarios} />
            </section>
          )
        );
      })}
    </Page>
  );
}
