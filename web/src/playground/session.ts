// The run that a page shows: the one that it came with, or one that the server has played under the reader's changes.
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Changes, Opening, Run } from "./data";
import { fragment, readChanges, readMoment, writeChanges } from "./link";
import { type Moment, Playback } from "./playback";

export interface Take {
  run: Run;
  changes: Changes;
  /** The changes as a link has them. */
  written: string;
  playback: Playback;
}

/** The part of the page that asked for a run, and that shows its failure. */
export type Origin = "link" | "settings" | "moves" | "yaml";

export interface Session extends Take {
  opening: Opening;
  original: Take;
  /** The run before the last change. */
  before?: Take;
  /** Whether there is a server to run changes. */
  live: boolean;
  busy: boolean;
  failure?: { origin: Origin; message: string };
  /** Runs again with more changes, on top of any that are still on their way. It reports whether that run is shown. */
  change(origin: Origin, changes: (present: Changes) => Partial<Changes>, then?: (playback: Playback) => void): Promise<boolean>;
}

async function requestRun(scenario: string, changes: Changes, signal: AbortSignal): Promise<Run> {
  if (!/^(0|[1-9]\d{0,18})$/.test(changes.seed))
    throw new Error(`The seed must be a whole number of up to 19 digits, not "${changes.seed}".`);
  const body = JSON.stringify({ scenario, ...changes });
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body, signal };
  const response = await fetch(`${location.origin}/playground/run`, request).catch(() => {
    throw new Error("Weir does not answer. Check that it is still running, and try again.");
  });
  const answer = await response.json().catch(() => ({ error: `the server answered with status ${response.status}` }));
  if (!response.ok || answer.error) throw new Error(answer.error);
  return answer;
}

function navigate(method: "pushState" | "replaceState", take: Take) {
  const hash = fragment(take.written, take.playback.moment);
  if (hash !== location.hash) history[method](null, "", `${location.href.split("#")[0]}${hash}`);
}

/** The same place in another run, where the count of events means nothing. */
function carried({ index, last, moment }: Playback): Moment {
  return index === last ? { atMillis: Number.POSITIVE_INFINITY } : { ...moment, events: undefined };
}

export function useSession(opening: Opening, run: Run): Session {
  const original = useMemo((): Take => {
    const playback = new Playback(run.trace);
    playback.seekMoment(readMoment());
    return { run, changes: { seed: run.seed, set: [], moves: [], yaml: "" }, written: "", playback };
  }, [run]);
  const [takes, setTakes] = useState<{ now: Take; before?: Take }>({ now: original });
  const [status, setStatus] = useState<Pick<Session, "busy" | "failure">>({ busy: false });
  // What handlers need between renders: the take on screen, and the request under way with what it asks for.
  const latest = useRef({ take: original, wanted: original.changes, request: undefined as AbortController | undefined }).current;
  const live = opening.host === "server";

  async function load(origin: Origin, wanted: Changes | Promise<Changes>, then: (playback: Playback) => void): Promise<boolean> {
    latest.request?.abort();
    const request = new AbortController();
    latest.request = request;
    try {
      const changes = await wanted;
      const written = await writeChanges(changes, run.seed);
      const before = latest.take;
      let now = before;
      if (written !== before.written) {
        if (!live)
          throw new Error("This link is to a changed run, which only `weir playground` can play. The scenario is shown unchanged.");
        setStatus({ busy: true });
        const played = written ? await requestRun(run.trace.name, changes, request.signal) : run;
        now = { run: played, changes, written, playback: new Playback(played.trace) };
      }
      if (request.signal.aborted) return false;
      before.playback.pause();
      now.playback.speed = before.playback.speed;
      then(now.playback);
      Object.assign(latest, { take: now, wanted: now.changes, request: undefined });
      if (now !== before) setTakes({ now, before });
      if (origin !== "link") navigate("pushState", now);
      setStatus({ busy: false });
      return true;
    } catch (error) {
      if (request.signal.aborted) return false;
      Object.assign(latest, { wanted: latest.take.changes, request: undefined });
      setStatus({ busy: false, failure: { origin, message: (error as Error).message } });
      return false;
    }
  }

  useEffect(() => {
    const seek = () => {
      const moment = readMoment();
      void load("link", readChanges(run.seed), (playback) => playback.seekMoment(moment));
    };
    if (/(^|[#?&])(set|seed|moves|yaml)=/.test(location.search + location.hash)) seek();
    addEventListener("hashchange", seek);
    return () => removeEventListener("hashchange", seek);
  }, []);

  const { now, before } = takes;
  useEffect(() => {
    const settleMillis = 150; // browsers limit how often the address may change
    let timer = 0;
    const unsubscribe = now.playback.subscribe(() => {
      clearTimeout(timer);
      timer = window.setTimeout(() => latest.request || latest.take !== now || navigate("replaceState", now), settleMillis);
    });
    return () => {
      unsubscribe();
      clearTimeout(timer);
    };
  }, [now]);

  const change: Session["change"] = (origin, changes, then) => {
    const old = latest.take.playback;
    const playing = old.playing;
    latest.wanted = { ...latest.wanted, ...changes(latest.wanted) };
    return load(origin, latest.wanted, (playback) => {
      playback.seekMoment(carried(old));
      if (then) then(playback);
      else if (playing) playback.play();
    });
  };
  return { ...now, ...status, opening, original, before, live, change };
}
