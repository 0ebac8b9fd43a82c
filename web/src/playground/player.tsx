import "./player.css";
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Icon, type IconName } from "../views/icon";
import { seconds } from "./data";
import { type Playback, speeds, stillness, useWatch } from "./playback";
import { Stage } from "./stage";

/** Every step lies in one cell, so that the tallest sets the height and the stage holds still. */
function Narration({ playback }: { playback: Playback }) {
  const { steps } = playback.trace;
  const current = useWatch(playback, () => playback.stop.step);
  return (
    <div class="narration" aria-live="polite">
      {steps.map((step, index) => (
        <div key={step} aria-hidden={index !== current}>
          <h2>
            <span>
              Step {index + 1} of {steps.length}
            </span>{" "}
            {step.title}
          </h2>
          <p>{step.text}</p>
        </div>
      ))}
    </div>
  );
}

function Clock({ playback }: { playback: Playback }) {
  return (
    <span class="clock" role="timer" aria-label="Virtual time">
      {(useWatch(playback, () => playback.clockMillis) / 1000).toFixed(3)} s
    </span>
  );
}

export function Caption({ playback }: { playback: Playback }) {
  const stop = useWatch(playback, () => playback.stop);
  const moving = useWatch(playback, () => playback.moving);
  const event = playback.trace.events[stop.told];
  let content: ComponentChildren = event && (
    <>
      <b>{event.actor}</b> {event.text}
    </>
  );
  if (playback.index === playback.last) content = "The end.";
  else if (!event || event.at_ms < stop.atMillis) content = playback.index === 0 ? "Press play, or go step by step." : "";
  return (
    <div class="caption">
      <Clock playback={playback} />
      <p aria-live={moving ? "off" : "polite"}>{content}</p>
    </div>
  );
}

export function PlayButton({ playback }: { playback: Playback }) {
  const label = useWatch(playback, () => (playback.playing ? "Pause" : playback.index === playback.last ? "Replay" : "Play"));
  return (
    <button type="button" class="button primary play" title={`${label} (space)`} aria-label={label} onClick={() => playback.toggle()}>
      <Icon name={({ Pause: "pause", Replay: "again", Play: "play" } as const)[label]} />
      <span>{label}</span>
    </button>
  );
}

function Controls({ playback }: { playback: Playback }) {
  const index = useWatch(playback, () => playback.index);
  const speed = useWatch(playback, () => playback.speed);
  const { last, reel, stop } = playback;
  const button = (label: string, key: string, icon: IconName, spent: boolean, action: () => void) => (
    <button type="button" class="button quiet" aria-label={label} title={`${label} (${key})`} aria-disabled={spent} onClick={action}>
      <Icon name={icon} />
    </button>
  );
  return (
    <div class="controls">
      <PlayButton playback={playback} />
      <div>
        {button("Previous step", "←", "previous", index === 0, () => playback.previousStep())}
        {button("Previous event", "shift ←", "left", index === 0, () => playback.seek(index - 1))}
        {button("Next event", "shift →", "right", index === last, () => playback.nextEvent())}
        {button("Next step", "→", "next", index === last, () => playback.nextStep())}
      </div>
      <div class="scrubber" style={{ "--part": index / last }}>
        <input
          type="range"
          aria-label="Position"
          aria-valuetext={`${seconds(stop.atMillis)}, after ${stop.events} events`}
          max={last}
          value={index}
          onInput={(event) => playback.seek(event.currentTarget.valueAsNumber)}
        />
        {reel.steps.map((at) => (
          <i key={at} style={{ "--part": at / last }} data-passed={at <= index} />
        ))}
      </div>
      <select
        aria-label="Speed"
        title="Speed (- and +)"
        value={speed}
        onChange={(event) => playback.setSpeed(Number(event.currentTarget.value))}
      >
        {speeds.map((choice) => (
          <option key={choice} value={choice}>
            {choice}×
          </option>
        ))}
      </select>
    </div>
  );
}

/** The keys work anywhere on the page, except where they have a meaning already. */
function useKeys(playback: Playback) {
  useEffect(() => {
    const faster = (by: number) => playback.setSpeed(speeds[speeds.indexOf(playback.speed) + by] ?? playback.speed);
    const press = (event: KeyboardEvent) => {
      const within = (selector: string) => event.target instanceof Element && event.target.closest(selector);
      const taken = event.key === " " ? "button, summary" : event.key.startsWith("Arrow") && "input, .scroll";
      if (
        event.ctrlKey ||
        event.metaKey ||
        event.altKey ||
        within('textarea, select, input:not([type="range"])') ||
        (taken && within(taken))
      )
        return;
      const action = {
        " ": () => playback.toggle(),
        k: () => playback.toggle(),
        ArrowRight: () => (event.shiftKey ? playback.nextEvent() : playback.nextStep()),
        ArrowLeft: () => (event.shiftKey ? playback.seek(playback.index - 1) : playback.previousStep()),
        "0": () => playback.seek(0),
        "+": () => faster(1),
        "=": () => faster(1),
        "-": () => faster(-1),
      }[event.key];
      if (action) event.preventDefault();
      action?.();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [playback]);
}

/** Starts a playback that is at its beginning, once the element is scrolled into view. */
export function useAutoplay(playback: Playback, wanted: boolean) {
  const element = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!wanted || stillness.matches || !element.current) return;
    const observer = new IntersectionObserver(
      (seen) => {
        if (!seen.some((entry) => entry.isIntersecting)) return;
        observer.disconnect();
        if (playback.index === 0) playback.play();
      },
      { threshold: 0.4 },
    );
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [playback, wanted]);
  return element;
}

interface PlayerProps {
  playback: Playback;
  autoplay?: boolean;
  /** Drawn below the controls. */
  children?: ComponentChildren;
}

export function Player({ playback, autoplay = false, children }: PlayerProps) {
  useKeys(playback);
  return (
    <section class="player card" aria-label="Player" ref={useAutoplay(playback, autoplay)}>
      {playback.trace.steps.length > 0 && <Narration playback={playback} />}
      <div class="viewport">
        <Stage playback={playback} />
      </div>
      <div class="dock">
        <Caption playback={playback} />
        <Controls playback={playback} />
      </div>
      {children}
    </section>
  );
}
