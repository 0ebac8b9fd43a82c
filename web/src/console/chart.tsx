import "./chart.css";
import { useRef, useState } from "preact/hooks";
import type { LagSample } from "./api";
import { clockTime, figure } from "./format";

interface Point {
  at: number;
  lag: number;
}

const mostSeen = 150;
/** The broker samples every 10 s, so a longer silence is a time when the lag was not known. */
const longestJoinMillis = 35_000;
const shortestSpanMillis = 30_000;

/** Adds the presents that this page has seen to the broker's sparser samples. */
function usePoints(history: LagSample[], lagKnown: boolean): Point[] {
  const seen = useRef<Point[]>([]);
  const points = history.map(({ at, lag }) => ({ at: Date.parse(at), lag }));
  const present = lagKnown ? points.pop() : undefined;
  if (present && present.at !== seen.current.at(-1)?.at) seen.current = [...seen.current.slice(1 - mostSeen), present];
  return [...points, ...seen.current].sort((a, b) => a.at - b.at);
}

/** The least of 2, 4, 10, 20, 40… that is not below a value, so that its half is round too. */
function roundTop(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return ([1, 2, 4].find((step) => step * power >= Math.max(value, 2)) ?? 10) * power;
}

export function LagChart({ history, lagKnown }: { history: LagSample[]; lagKnown: boolean }) {
  const points = usePoints(history, lagKnown);
  const [pointedShare, setPointedShare] = useState<number>();
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last) return null;
  const peak = points.reduce((best, point) => (point.lag > best.lag ? point : best));
  const [top, from] = [roundTop(peak.lag), Math.min(first.at, last.at - shortestSpanMillis)];
  const x = (point: Point) => ((point.at - from) / (last.at - from)) * 100;
  const y = (point: Point) => 100 - (point.lag / top) * 100;
  const runs: Point[][] = [];
  for (const point of points) {
    const run = runs.at(-1);
    if (run && point.at - (run.at(-1)?.at ?? 0) <= longestJoinMillis) run.push(point);
    else runs.push([point]);
  }
  const through = (run: Point[]) => run.map((point) => `L${x(point)} ${y(point)}`).join("");
  const distance = (point: Point) => Math.abs(x(point) - (pointedShare ?? 1) * 100);
  const marked = points.reduce((best, point) => (distance(point) <= distance(best) ? point : best));
  return (
    <figure class="card chart">
      <figcaption class="row spread">
        <h2>Lag over time</h2>
        <span class="muted small">
          <b>{figure(marked.lag)}</b> at {clockTime(marked.at)} · highest {figure(peak.lag)} at {clockTime(peak.at)}
        </span>
      </figcaption>
      <div class="axis y" aria-hidden="true">
        <span>{figure(top)}</span>
        <span>{figure(top / 2)}</span>
        <span>0</span>
      </div>
      <div
        class="plot"
        onPointerMove={(event) =>
          setPointedShare((event.clientX - event.currentTarget.getBoundingClientRect().left) / event.currentTarget.clientWidth)
        }
        onPointerLeave={() => setPointedShare(undefined)}
      >
        <svg
          viewBox="0 0 100 100"
          preserveAspectRatio="none"
          role="img"
          aria-label={`The lag went from ${figure(first.lag)} to ${figure(last.lag)}`}
        >
          <path class="grid" d="M0 0H100M0 50H100M0 100H100" />
          <path class="area" d={runs.map((run) => `M${x(run[0] ?? first)} 100${through(run)}V100Z`).join("")} />
          <path class="line" d={runs.map((run) => `M${x(run[0] ?? first)} ${y(run[0] ?? first)}${through(run)}`).join("")} />
        </svg>
        <span class="dot" style={{ left: `${x(marked)}%`, top: `${y(marked)}%` }} />
      </div>
      <div class="axis x" aria-hidden="true">
        <span>{clockTime(from)}</span>
        <span>{clockTime((from + last.at) / 2)}</span>
        <span>{clockTime(last.at)}</span>
      </div>
    </figure>
  );
}
