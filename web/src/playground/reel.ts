// A trace as the moments that a player can stop at. Much happens in no virtual time, so each event in words is a moment of its own.
import type { Trace } from "./data";

export interface Stop {
  /** How many events have happened. */
  events: number;
  atMillis: number;
  /** The index of the step being told, or -1. */
  step: number;
  /** The index of the latest event in words, or -1. */
  told: number;
  /** How long it stays on screen at normal speed, before the clock runs on. */
  dwellMillis: number;
}

export interface Reel {
  stops: Stop[];
  /** The stop that completes each step. */
  steps: number[];
}

const moving = new Set(["write", "poll", "commit", "acknowledge", "fault", "crash", "dead-letter", "append-pending", "replicate"]);

export function reelOf(trace: Trace): Reel {
  const stops: Stop[] = [{ events: 0, atMillis: 0, step: trace.steps[0]?.at_ms === 0 ? 0 : -1, told: -1, dwellMillis: 200 }];
  const steps: number[] = [];
  let told = -1;
  const completeSteps = (before: number) => {
    for (const { at_ms, events } of trace.steps.slice(steps.length).filter((step) => step.at_ms < before)) {
      const last = stops.at(-1);
      if (last?.atMillis === at_ms && last.step === steps.length) stops.pop();
      stops.push({ events, atMillis: at_ms, step: steps.length, told, dwellMillis: 1800 });
      steps.push(stops.length - 1);
    }
  };
  let changed = false;
  trace.events.forEach((event, index) => {
    completeSteps(event.at_ms);
    changed ||= event.patch !== undefined;
    if (event.text) told = index;
    else if (!changed || trace.events[index + 1]?.at_ms === event.at_ms) return;
    const step = trace.steps[steps.length]?.at_ms === event.at_ms ? steps.length : steps.length - 1;
    stops.push({ events: index + 1, atMillis: event.at_ms, step, told, dwellMillis: moving.has(event.kind) ? 850 : 380 });
    changed = false;
  });
  completeSteps(Number.POSITIVE_INFINITY);
  stops.push({ events: trace.events.length, atMillis: trace.duration_ms, step: steps.length - 1, told, dwellMillis: 0 });
  return { stops, steps };
}
