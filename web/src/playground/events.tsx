import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Icon } from "../views/icon";
import { type Exchange, seconds, type TraceEvent } from "./data";
import { Panel } from "./parts";
import { type Playback, useWatch } from "./playback";

const pageRows = 120;
const troubles = /^(crash|fail|fault|evict|refused|lost|cut-off|cut-link|truncate|.*-failed|transaction-aborted)$/;

function ExchangeView({ exchange }: { exchange: Exchange }) {
  return (
    <div class="exchange">
      <div>
        <h3>
          {exchange.api} v{exchange.version} request <span class="muted">at {seconds(exchange.at_ms)}</span>
        </h3>
        <pre>{exchange.request}</pre>
      </div>
      <div>
        <h3>Response</h3>
        <pre>{exchange.response ?? "The client got none."}</pre>
      </div>
    </div>
  );
}

function Row({ playback, index, told }: { playback: Playback; index: number; told: number }) {
  const [open, setOpen] = useState(false);
  const event = playback.trace.events[index] as TraceEvent;
  const exchange = playback.trace.exchanges?.[event.exchange ?? -1];
  const seek = () => playback.seek(playback.reel.stops.findIndex((stop) => stop.told === index));
  return (
    <li aria-current={index === told} data-future={index > told}>
      <button type="button" class="told" onClick={seek}>
        <time>{(event.at_ms / 1000).toFixed(3)}</time>
        <span>
          {(troubles.test(event.kind) || event.error) && <Icon name="alert" />} <b>{event.actor}</b> {event.text}
        </span>
      </button>
      {exchange && (
        <button
          type="button"
          class="api"
          aria-expanded={open}
          aria-label={`${exchange.api} request and response`}
          onClick={() => setOpen(!open)}
        >
          <span>{exchange.api}</span>
          <Icon name="right" />
        </button>
      )}
      {exchange && open && <ExchangeView exchange={exchange} />}
    </li>
  );
}

export function EventLog({ playback }: { playback: Playback }) {
  const told = useWatch(playback, () => playback.stop.told);
  const rows = useMemo(() => playback.trace.events.flatMap((event, index) => (event.text ? [index] : [])), [playback]);
  const first = Math.floor(Math.max(rows.indexOf(told), 0) / pageRows) * pageRows;
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    const box = list.current;
    const row = box?.querySelector<HTMLElement>('[aria-current="true"]');
    if (box && row && (row.offsetTop < box.scrollTop || row.offsetTop > box.scrollTop + box.clientHeight - 40)) {
      box.scrollTop = row.offsetTop - box.clientHeight / 3;
    }
  }, [told]);
  const turn = (label: string, row: number | undefined) =>
    row !== undefined && (
      <button type="button" class="button" onClick={() => playback.seek(playback.reel.stops.findIndex((stop) => stop.told === row))}>
        {label}
      </button>
    );
  return (
    <Panel title="Event log" aside={[turn("Earlier", rows[first - pageRows]), turn("Later", rows[first + pageRows])]}>
      <ol class="events" ref={list}>
        {rows.slice(first, first + pageRows).map((index) => (
          <Row key={playback.trace.events[index]} playback={playback} index={index} told={told} />
        ))}
      </ol>
    </Panel>
  );
}
