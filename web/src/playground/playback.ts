import { useLayoutEffect, useState } from "preact/hooks";
import type { Trace } from "./data";
import { type Reel, reelOf, type Stop } from "./reel";

/** A place in a run that outlasts a change to it: a step counted from 1, or a time and perhaps a count of events. */
export interface Moment {
  step?: number;
  atMillis?: number;
  events?: number;
}

export const speeds = [0.5, 1, 2, 4];

/** Quiet stretches of virtual time are shortened to this. */
const longestGapMillis = 900;
/** The most that the way to the next step takes. */
const travelMillis = 2200;

export const stillness = matchMedia("(prefers-reduced-motion: reduce)");

/** The player's position and motion, outside the components so that each follows only what it draws. */
export class Playback {
  readonly reel: Reel;
  readonly last: number;
  index = 0;
  clockMillis = 0;
  playing = false;
  speed = 1;
  /** How fast the present stop was reached, or 0 after a jump. */
  pace = 0;
  private target = 0;
  private haste = 1;
  private spentMillis = 0;
  private frame = 0;
  private readonly listeners = new Set<() => void>();

  constructor(readonly trace: Trace) {
    this.reel = reelOf(trace);
    this.last = this.reel.stops.length - 1;
  }

  get stop(): Stop {
    return this.stopAt(this.index);
  }

  /** Whether it is on its way somewhere. */
  get moving(): boolean {
    return this.target > this.index;
  }

  get moment(): Moment {
    const step = this.reel.steps.indexOf(this.index) + 1;
    if (step > 0) return { step };
    return this.index > 0 ? { atMillis: this.stop.atMillis, events: this.stop.events } : {};
  }

  private stopAt(index: number): Stop {
    return this.reel.stops[Math.min(index, this.last)] as Stop;
  }

  private spanMillis(index: number): number {
    const { dwellMillis, atMillis } = this.stopAt(index);
    return dwellMillis + Math.min(this.stopAt(index + 1).atMillis - atMillis, longestGapMillis);
  }

  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private announce() {
    for (const listener of [...this.listeners]) listener();
  }

  seek(index: number, pace = 0) {
    cancelAnimationFrame(this.frame);
    this.index = this.target = Math.max(0, Math.min(index, this.last));
    this.clockMillis = this.stop.atMillis;
    this.playing = false;
    this.pace = pace;
    this.announce();
  }

  seekMoment({ step, atMillis, events = Number.POSITIVE_INFINITY }: Moment) {
    if (step) this.seek(this.reel.steps[step - 1] ?? this.last);
    else
      this.seek(atMillis === undefined ? 0 : this.reel.stops.findLastIndex((stop) => stop.atMillis <= atMillis && stop.events <= events));
  }

  pause() {
    cancelAnimationFrame(this.frame);
    this.target = this.index;
    this.playing = false;
    this.announce();
  }

  play() {
    if (this.index === this.last) this.seek(0);
    this.playing = true;
    this.runTo(this.last, 1);
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  setSpeed(speed: number) {
    this.speed = speed;
    this.announce();
  }

  nextEvent() {
    this.seek(this.index + 1, this.speed);
  }

  /** Hurries through the events up to the next step, so that they are seen. */
  nextStep() {
    if (this.moving && !this.playing) this.seek(this.target);
    const target = this.reel.steps[this.stop.step + 1] ?? this.last;
    if (stillness.matches) return this.seek(target);
    let total = 0;
    for (let index = this.index + 1; index < target; index++) total += this.spanMillis(index);
    this.playing = false;
    this.runTo(target, Math.max(1.5, total / travelMillis));
  }

  previousStep() {
    this.seek(this.reel.steps.findLast((index) => index < this.index) ?? 0);
  }

  private runTo(target: number, haste: number) {
    cancelAnimationFrame(this.frame);
    this.target = target;
    this.haste = haste;
    this.spentMillis = this.playing ? this.stop.dwellMillis : this.spanMillis(this.index); // the reader has seen this stop
    let before = performance.now();
    const tick = () => {
      const longestFrameMillis = 100; // a hidden tab gets no frames, and should not skip
      const now = performance.now();
      this.advance(Math.min(now - before, longestFrameMillis));
      before = now;
      if (this.moving) this.frame = requestAnimationFrame(tick);
      this.announce();
    };
    tick();
  }

  private advance(millis: number) {
    this.spentMillis += millis * this.speed * this.haste;
    while (this.moving && this.spentMillis >= this.spanMillis(this.index)) {
      this.spentMillis -= this.spanMillis(this.index++);
      this.pace = this.speed * this.haste;
    }
    const { atMillis, dwellMillis } = this.stop;
    const part = this.moving ? Math.max(this.spentMillis - dwellMillis, 0) / (this.spanMillis(this.index) - dwellMillis || 1) : 0;
    this.clockMillis = Math.floor(atMillis + part * (this.stopAt(this.index + 1).atMillis - atMillis));
    this.playing &&= this.moving;
  }
}

/** Draws the component again whenever what it reads of the playback changes. */
export function useWatch<T>(playback: Playback, read: (playback: Playback) => T): T {
  const [, setSeen] = useState<T>();
  useLayoutEffect(() => {
    setSeen(read(playback));
    return playback.subscribe(() => setSeen(read(playback)));
  }, [playback]);
  return read(playback);
}
