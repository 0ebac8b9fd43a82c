// The motion between two drawings of the stage: records and messages that fly from one part to another.
import { partitionName, type TraceEvent } from "./data";

const flightMillis = 700;
const mostRecords = 12;
const mostEvents = 40;

interface Flight {
  from: Element | null;
  to: Element | null;
  label: string;
  tone: string;
  /** Its place in a convoy. */
  order?: number;
  /** It is lost halfway. */
  dropped?: boolean;
  /** Its destination appears when it lands. */
  reveals?: boolean;
}

function launch(sky: HTMLElement, { from, to, label, tone, order = 0, dropped, reveals }: Flight, pace: number) {
  if (!from || !to) return;
  const frame = sky.getBoundingClientRect();
  const zoom = frame.width / sky.offsetWidth;
  const centre = (element: Element) => {
    const box = element.getBoundingClientRect();
    return { x: (box.left + box.width / 2 - frame.left) / zoom, y: (box.top + box.height / 2 - frame.top) / zoom };
  };
  const [start, end] = [centre(from), centre(to)];
  const at = (part: number, lift: number, scale: number) =>
    `translate(${start.x + (end.x - start.x) * part}px, ${start.y + (end.y - start.y) * part - lift}px) translate(-50%, -50%) scale(${scale})`;
  const chip = sky.appendChild(document.createElement("span"));
  chip.className = `flight ${tone}`;
  chip.textContent = label;
  const slowness = 1 / Math.min(pace, 2);
  const timing = { duration: flightMillis * slowness, delay: order * 60 * slowness, easing: "ease-in-out", fill: "backwards" } as const;
  const path = [
    { transform: at(0, 0, 0.7), opacity: 0 },
    { opacity: 1, offset: 0.1 },
    { transform: at(0.5, 18, 1.1), opacity: 1, offset: 0.5 },
    { opacity: dropped ? 0.5 : 1, offset: 0.92 },
    { transform: dropped ? `${at(0.55, -34, 1)} rotate(25deg)` : at(1, 0, 0.9), opacity: 0 },
  ];
  chip.animate(path, timing).onfinish = () => chip.remove();
  if (reveals) to.animate([{ opacity: 0 }, { opacity: 0, offset: 0.85 }, { opacity: 1 }], timing);
}

function flightsOf(stage: HTMLElement, events: TraceEvent[], index: number): Flight[] {
  const event = events[index] as TraceEvent;
  const find = (attribute: string, name = "", within: Element | null = stage) =>
    within?.querySelector(`[data-${attribute}="${CSS.escape(name)}"]`) ?? null;
  const log = find("partition", partitionName(event));
  const lane = find("lane", event.group, log);
  const client = find("client", event.actor);
  const record = (offset: number) => log?.querySelector(`.slot[data-offset="${offset}"] .record`) ?? null;
  const text = (offset: number) => record(offset)?.querySelector("span")?.textContent ?? `${offset}`;
  // The last leaves first: records fly to the right, and would otherwise run into each other.
  const offsets = event.offsets?.slice(0, mostRecords).reverse() ?? [];
  switch (event.kind) {
    case "append-pending":
    case "append": {
      const same = (other: TraceEvent) => partitionName(other) === partitionName(event);
      const recent = events.slice(Math.max(index - 200, 0), index).filter(same);
      const landed = recent.flatMap((other) => (other.kind === "append-pending" && event.kind === "append" && other.offsets) || []);
      const from = find("client", recent.findLast((other) => other.kind === "send")?.actor);
      const tone = event.text ? "violet" : "accent";
      return offsets
        .filter((offset) => !landed.includes(offset))
        .map((offset, order) => ({ from, to: record(offset), label: text(offset), tone, order, reveals: true }));
    }
    case "replicate": {
      const to = find("replica", event.actor?.replace("node-", ""), log);
      return offsets.map((offset, order) => ({ from: record(offset), to, label: text(offset), tone: "good", order }));
    }
    case "poll":
      return offsets.map((offset, order) => {
        const to = find("held", `${partitionName(event)} ${offset}`, client);
        return { from: record(offset), to: to ?? client, label: text(offset), tone: "accent", order, reveals: to !== null };
      });
    case "acknowledge": {
      const tone = event.cause === "accepted" ? "good" : "warn";
      const label = { accepted: "accept", released: "release", rejected: "reject", renewed: "renew" }[event.cause ?? ""];
      return label ? offsets.map((offset, order) => ({ from: client, to: find("offset", `${offset}`, lane), label, tone, order })) : [];
    }
    case "commit":
      return event.text ? [{ from: client, to: find("pointer", "commit", lane), label: `commit ${event.offset}`, tone: "good" }] : [];
    case "fault": {
      const broker = stage.querySelector(".broker");
      const returning = event.cause?.endsWith("response");
      const [from, to] = returning ? [broker, client] : [client, broker];
      return [{ from, to, label: returning ? "response" : "request", tone: "bad", dropped: event.cause?.startsWith("drop") }];
    }
    default:
      return [];
  }
}

/** Animates the events from `first` up to `end`, which the stage has just drawn. */
export function fly(stage: HTMLElement, sky: HTMLElement, events: TraceEvent[], first: number, end: number, pace: number) {
  for (let index = Math.max(first, end - mostEvents); index < end; index++) {
    for (const flight of flightsOf(stage, events, index)) launch(sky, flight, pace);
  }
}
