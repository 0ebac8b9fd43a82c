// Keeps a page up to date by asking again.
import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { type Cluster, type Refusal, request } from "./api";

export interface Session {
  paused: boolean;
  /** Rises when the user has changed something, and everything is then asked for again. */
  changes: number;
  noteChange(): void;
  cluster?: Cluster;
}

export const SessionContext = createContext<Session>({ paused: false, changes: 0, noteChange() {} });

export const useSession = () => useContext(SessionContext);

export interface Live<T> {
  /** The last answer. While `stale`, it is one to an earlier path. */
  data?: T;
  error?: Refusal;
  stale: boolean;
}

/** An open page keeps the broker busy for at most about this share of the time. */
const busyShare = 0.1;
const longestWaitMillis = 15_000;

/** Asks for a path now, and again at an interval unless the session is paused or the tab is hidden. */
export function useLive<T>(path: string | undefined, everyMillis = 2000): Live<T> {
  const { paused, changes } = useSession();
  const [answer, setAnswer] = useState<{ path?: string; data?: T; error?: Refusal }>({});
  const resting = useRef(false);
  resting.current = paused;
  useEffect(() => {
    if (path === undefined) return;
    const cancel = new AbortController();
    let timer: number | undefined;
    const askAgain = () => {
      if (resting.current || document.hidden) timer = window.setTimeout(askAgain, 250);
      else void ask();
    };
    const ask = async () => {
      const began = performance.now();
      const outcome = await request<T>(path, { signal: cancel.signal }).then(
        (data) => ({ data, error: undefined }),
        (error: Refusal) => ({ data: undefined, error }),
      );
      if (cancel.signal.aborted) return;
      // What was last seen is worth keeping through an outage, but not once it is gone or forbidden.
      const outage = outcome.error && (outcome.error.status === 0 || outcome.error.status >= 500);
      setAnswer((last) => ({ ...outcome, path, ...(outage && last.path === path && { data: last.data }) }));
      const waitMillis = Math.min((performance.now() - began) / busyShare, longestWaitMillis);
      timer = window.setTimeout(askAgain, Math.max(everyMillis, waitMillis));
    };
    void ask();
    return () => {
      cancel.abort();
      clearTimeout(timer);
    };
  }, [path, everyMillis, changes]);
  const stale = answer.path !== path;
  return { data: answer.data, error: stale ? undefined : answer.error, stale };
}

/** Runs a change that the user asked for, one at a time, and keeps what came of it. */
export function useChange<T>() {
  const { noteChange } = useSession();
  const [state, setState] = useState<{ busy?: boolean; result?: T; error?: string }>({});
  const run = async (change: () => Promise<T>) => {
    if (state.busy) return;
    setState({ busy: true });
    try {
      setState({ result: await change() });
      noteChange();
    } catch (error) {
      setState({ error: (error as Error).message });
    }
  };
  return { ...state, run };
}
