// A scenario's page.
import { useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { Badge } from "../views/shell";
import { count, entries, type Opening, type Run, seconds } from "./data";
import { Editor } from "./editor";
import { EventLog } from "./events";
import { fragment, indexAddress } from "./link";
import { FreePlay } from "./moves";
import { Failure, Page, Panel, ScenarioCards } from "./parts";
import { useWatch } from "./playback";
import { Player } from "./player";
import { type Session, useSession } from "./session";
import { Settings } from "./settings";
import { Sharing } from "./sharing";
import { Summary, Verdict } from "./verdict";

function Steps({ session: { playback, written } }: { session: Session }) {
  const current = useWatch(playback, () => playback.stop.step);
  const show = (step: number) => {
    playback.seekMoment({ step });
    document.querySelector(".player")?.scrollIntoView({ block: "nearest" });
  };
  return (
    <Panel title="Steps">
      <ol class="steps">
        {playback.trace.steps.map((step, index) => (
          <li key={step} aria-current={index === current ? "step" : undefined}>
            <a href={fragment(written, { step: index + 1 })} onClick={(event) => event.ctrlKey || event.metaKey || show(index + 1)}>
              {step.title}
            </a>{" "}
            <time>{seconds(step.at_ms)}</time>
            <p class="muted small">{step.text}</p>
          </li>
        ))}
      </ol>
    </Panel>
  );
}

function Start({ run: { trace, configs } }: { run: Run }) {
  const describeTopic = (name: string) => {
    const partitions = entries(trace.state.partitions).filter(([, partition]) => partition.topic === name);
    const records = partitions.reduce((total, [, partition]) => total + entries(partition.log).length, 0);
    return `${count(partitions.length, "partition")}, ${records ? count(records, "record") : "empty"}`;
  };
  const describeGroup = (name: string) =>
    entries(trace.state.groups?.[name]?.partitions)
      .flatMap(([partition, { committed }]) => (committed === undefined ? [] : `has committed ${committed} on ${partition}`))
      .join(", ");
  const rows = [
    ...configs.map((config) => ({ ...config, text: config.kind === "topic" ? describeTopic(config.name) : describeGroup(config.name) })),
    ...trace.actors.map(({ name, type, topics, output, config }) => ({
      kind: type.replace("-", " "),
      name,
      settings: config,
      text: [topics && `reads ${topics.join(", ")}`, output && `writes ${output}`].filter(Boolean).join(", ") || "writes records",
    })),
  ];
  return (
    <Panel title="What you start with">
      <dl class="start">
        {rows
          .filter((row) => row.text || Object.keys(row.settings).length > 0)
          .map(({ kind, name, text, settings }) => (
            <div key={`${kind} ${name}`}>
              <dt>
                {kind !== name && <span class="muted">{kind}</span>} <b>{name}</b>
              </dt>
              <dd class="row">
                {text && <span>{text}</span>}
                {Object.entries(settings).map(([key, value]) => (
                  <code key={key}>
                    {key}={value}
                  </code>
                ))}
              </dd>
            </div>
          ))}
      </dl>
    </Panel>
  );
}

export function ScenarioPage({ opening, run: first }: { opening: Opening; run: Run }) {
  const session = useSession(opening, first);
  const [sharing, setSharing] = useState(false);
  const { run, playback } = session;
  const { title, subject, takeaway, steps } = run.trace;
  const index = indexAddress(opening);
  return (
    <Page opening={opening}>
      <header class="title">
        <div>
          <div class="row">
            {subject && (
              <a class="eyebrow" href={index && `${index}#${new URLSearchParams({ subject })}`}>
                {subject}
              </a>
            )}
            <Summary trace={run.trace} />
            {session.written && <Badge tone="violet">with your changes</Badge>}
          </div>
          <h1>{title}</h1>
        </div>
        {!run.replay && (
          <button type="button" class="button" aria-expanded={sharing} onClick={() => setSharing(!sharing)}>
            <Icon name="link" />
            Share or embed
          </button>
        )}
      </header>
      {sharing && <Sharing session={session} />}
      <Failure session={session} origin="link" />
      <Player playback={playback}>{session.live && <FreePlay session={session} />}</Player>
      {takeaway && (
        <section class="takeaway" aria-label="Takeaway">
          <h2 class="eyebrow">Takeaway{session.written && ", of the scenario as written"}</h2>
          <p>{takeaway}</p>
        </section>
      )}
      <div class="columns">
        <div class="stack">
          <Verdict session={session} />
          {run.replay ? (
            <Panel title="Repeat this run">
              <code>{run.replay}</code>
            </Panel>
          ) : (
            <Settings session={session} />
          )}
          <Start run={run} />
        </div>
        <div class="stack">
          {steps.length > 0 && <Steps session={session} />}
          <EventLog playback={playback} />
          <Panel title="Further reading">
            <ul class="reading">
              {run.reading.map(({ title, url }) => (
                <li key={url}>
                  <a href={url} rel="noreferrer">
                    {title}
                  </a>
                </li>
              ))}
            </ul>
          </Panel>
        </div>
      </div>
      {!run.replay && <Editor session={session} />}
      {opening.related && (
        <section class="stack subject" aria-label="Related scenarios">
          <h2>Related scenarios</h2>
          <ScenarioCards opening={opening} scenarios={opening.related} />
        </section>
      )}
      <p class="muted small keys">
        Keys: <kbd>space</kbd> plays, <kbd>←</kbd> <kbd>→</kbd> move by a step and with <kbd>shift</kbd> by an event, <kbd>0</kbd> goes to
        the start, <kbd>-</kbd> <kbd>+</kbd> set the speed.
      </p>
    </Page>
  );
}
