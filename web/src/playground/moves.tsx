// Free play: things to do to a run from the moment that the player is at.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Icon, type IconName } from "../views/icon";
import { type Move, type NodeState, seconds } from "./data";
import { Failure } from "./parts";
import { useWatch } from "./playback";
import type { Session } from "./session";
import { World } from "./world";

type Deed = Omit<Move, "at_ms">;

function describe(move: Deed): string {
  const words: Record<string, string> = {
    "add-consumer": `add a consumer to ${move.group}`,
    write: `write ${move.records?.join(", ")} to ${move.topic}`,
    "drop-request": `drop the next ${move.api} request of ${move.actor}`,
    "drop-response": `drop the next ${move.api} response to ${move.actor}`,
  };
  return words[move.do] ?? `${move.do} ${move.node ? `node ${move.node}` : move.actor}`;
}

const apis: Record<string, string[]> = {
  producer: ["Produce"],
  consumer: ["Fetch", "OffsetCommit"],
  pipeline: ["Fetch", "Produce"],
  "share-consumer": ["ShareFetch", "ShareAcknowledge"],
};

function hasLinkFault(node: NodeState | undefined): boolean {
  return Boolean(node?.cut_off || node?.delay_ms) || Object.values(node?.cut_from ?? {}).includes(true);
}

/** What can be done once the present instant is over, by the kind of move. */
function deeds({ run, playback }: Session): Record<string, [string, Deed][]> {
  const { actors, events } = run.trace;
  const { state } = new World(run.trace).moveTo(events.findLastIndex((event) => event.at_ms <= playback.clockMillis) + 1);
  const named = (kind: string) => run.configs.filter((config) => config.kind === kind).map((config) => config.name);
  const nodes = Object.entries(state.nodes ?? {});
  const statuses = [
    ...actors.map(({ name }) => ({ who: { actor: name }, status: state.actors?.[name]?.status })),
    ...nodes.map(([node, machine]) => ({ who: { node }, status: machine?.status })),
    ...(nodes.length > 0 ? [] : [{ who: { actor: "broker" }, status: state.broker?.status }]),
  ];
  const choices = new Map([
    ["running", ["crash", "pause", "stop"]],
    ["paused", ["resume", "crash"]],
  ]);
  let fresh = "new-group";
  for (let number = 2; named("group").includes(fresh); number++) fresh = `new-group-${number}`;
  const worded = (deed: Deed): [string, Deed] => [describe(deed), deed];
  return {
    consumer: [
      ...named("group").map((group): [string, Deed] => [`to group ${group}`, { do: "add-consumer", group }]),
      ...named("topic").map((topic): [string, Deed] => [`in a new group that reads ${topic}`, { do: "add-consumer", group: fresh, topic }]),
    ],
    write: named("topic").map((topic) => [`to ${topic}`, { do: "write", topic }]),
    crash: [
      ...["crash", "start", "resume", "pause", "stop"].flatMap((action) =>
        statuses
          .filter(({ status = "" }) => (choices.get(status) ?? ["start"]).includes(action))
          .map(({ who }) => worded({ do: action, ...who })),
      ),
      ...nodes.map(([node, links]) => worded({ do: hasLinkFault(links) ? "heal" : "cut-off", node })),
    ],
    drop: actors.flatMap(({ name, type, config }) =>
      [...(apis[type] ?? []), ...(config["transactional.id"] ? ["EndTxn"] : [])].flatMap((api) =>
        ["drop-request", "drop-response"].map((action) => worded({ do: action, actor: name, api })),
      ),
    ),
  };
}

function MoveForm({ session, kind, onDone }: { session: Session; kind: string; onDone: () => void }) {
  const { playback } = session;
  const now = useWatch(playback, () => playback.index) === playback.last ? playback.trace.duration_ms : playback.clockMillis;
  const options = deeds(session)[kind] ?? [];
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector<HTMLElement>("input, select")?.focus(), []);
  const submit = async (event: Event) => {
    event.preventDefault();
    const given = new FormData(form.current ?? undefined);
    const deed = options[Number(given.get("deed"))]?.[1];
    const records = given
      .get("records")
      ?.toString()
      .split(",")
      .map((record) => record.trim());
    if (!deed) return;
    // A millisecond on, so that all of the present instant stays as it was.
    const move = { ...deed, at_ms: now + 1, records: records?.filter(Boolean) };
    const resume = (next: typeof playback) => {
      next.seekMoment({ atMillis: now });
      next.play();
    };
    if (await session.change("moves", ({ moves }) => ({ moves: [...moves, move] }), resume)) onDone();
  };
  return (
    <form class="row" ref={form} onSubmit={submit} onKeyDown={(event) => event.key === "Escape" && onDone()}>
      {kind === "write" && (
        <input name="records" aria-label="Records, with commas between" defaultValue="hello" required autocomplete="off" />
      )}
      <select name="deed" aria-label="Choice">
        {options.map(([label], index) => (
          <option key={label} value={index}>
            {label}
          </option>
        ))}
      </select>
      <button type="submit" class="button primary">
        Do it at {seconds(now)}
      </button>
    </form>
  );
}

export function FreePlay({ session }: { session: Session }) {
  const [kind, setKind] = useState("");
  const bar = useRef<HTMLDivElement>(null);
  const opener = (name: string, icon: IconName, label: ComponentChildren) => {
    const open = () => {
      session.playback.pause();
      setKind(kind === name ? "" : name);
    };
    return (
      <button type="button" class="button" aria-expanded={kind === name} onClick={open}>
        <Icon name={icon} />
        {label}
      </button>
    );
  };
  const close = () => {
    bar.current?.querySelector<HTMLElement>('[aria-expanded="true"]')?.focus({ preventScroll: true });
    setKind("");
  };
  const { moves } = session.changes;
  return (
    <section class="free-play stack" aria-label="Free play">
      <div class="row" ref={bar}>
        <h3>Free play</h3>
        {opener("consumer", "plus", "Add a consumer")}
        {opener("write", "send", "Write")}
        {opener("crash", "bolt", "Crash or start")}
        {opener("drop", "ban", "Drop a message")}
      </div>
      {kind && <MoveForm key={kind} session={session} kind={kind} onDone={close} />}
      <Failure session={session} origin="moves" />
      {moves.length > 0 && (
        <ol class="row moves">
          {moves.map((move) => (
            <li key={move}>
              {seconds(move.at_ms)}: {describe(move)}
              <button
                type="button"
                aria-label={`Take back: ${describe(move)}`}
                onClick={() => session.change("moves", () => ({ moves: moves.filter((other) => other !== move) }))}
              >
                <Icon name="cross" />
              </button>
            </li>
          ))}
        </ol>
      )}
    </section>
  );
}
