// One moment of a run: the producers, the broker with its logs, and the groups.
import "./stage.css";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Client, type ClientProps, Group } from "../views/group";
import { Icon } from "../views/icon";
import { PartitionLog } from "../views/log";
import { Badge } from "../views/shell";
import { Legend, type RecordState } from "../views/states";
import { type Actor, entries, type PartitionState } from "./data";
import { fly } from "./flights";
import { logOf, nodeTrouble } from "./logs";
import { type Playback, stillness, useWatch } from "./playback";
import { World } from "./world";

/** A topic is drawn with at least this many, over all its partitions. */
const fewestSlots = 4;
const mostSlots = 32;
const mostHeld = 6;

const statuses: Record<string, ClientProps["status"]> = {
  waiting: { label: "not started", tone: "plain" },
  paused: { label: "paused", tone: "warn", icon: "pause" },
  stopped: { label: "stopped", tone: "plain", icon: "stop" },
  crashed: { label: "crashed", tone: "bad", icon: "bolt" },
  failed: { label: "failed", tone: "bad", icon: "alert" },
};

function ActorView({ world, actor, active }: { world: World; actor: Actor; active: boolean }) {
  const { status = "waiting", assigned, transaction } = world.state.actors?.[actor.name] ?? {};
  const hand = [...(world.hands.get(actor.name)?.values() ?? [])];
  const differences = world.trace.settings.filter(({ values }) => {
    const others = world.trace.actors.map((other) => values[other.name]).filter((value) => typeof value === "string");
    return Object.hasOwn(values, actor.name) && values[actor.name] && new Set(others).size > 1;
  });
  return (
    <div class="actor" data-status={status} data-active={active}>
      <Client
        name={actor.name}
        icon={actor.type === "producer" ? "send" : "inbox"}
        status={statuses[status] ?? (transaction ? { label: "transaction", tone: "violet", icon: "clock" } : undefined)}
        absent={status !== "running" && status !== "paused"}
        assigned={assigned}
      >
        {differences.map(({ name, values }) => (
          <div key={name} class="difference">
            {name}=<wbr />
            <b>{values[actor.name]}</b>
          </div>
        ))}
        {actor.group && (
          <div class="hand">
            {hand.slice(0, mostHeld).map(({ partition, offset }) => (
              <span
                key={`${partition} ${offset}`}
                class="held"
                data-held={`${partition} ${offset}`}
                title={`offset ${offset} of ${partition}`}
              >
                {world.state.partitions?.[partition]?.log?.[offset]?.value?.slice(0, 8) ?? offset}
              </span>
            ))}
            {hand.length > mostHeld && <span>+{hand.length - mostHeld}</span>}
            <span class="tally">{world.processed.get(actor.name) ?? 0} processed</span>
          </div>
        )}
      </Client>
    </div>
  );
}

/** A long log is drawn a page at a time, which follows the events unless the reader turns it. */
function LogView({ world, name, partition, slots }: { world: World; name: string; partition: PartitionState; slots: number }) {
  const [turned, setTurned] = useState<{ page: number; applied: number }>();
  const extent = world.extents.get(name) ?? { from: 0, to: 0 };
  const pages = Math.max(Math.ceil((extent.to - extent.from) / slots), 1);
  const followed = Math.min(Math.floor(Math.max((world.focus.get(name) ?? 0) - extent.from, 0) / slots), pages - 1);
  const page = turned?.applied === world.applied ? turned.page : followed;
  const from = extent.from + page * slots;
  const turn = (by: number, label: string) => (
    <button
      type="button"
      class="button quiet"
      aria-label={`${label} offsets of ${name}`}
      onClick={() => setTurned({ page: (page + by + pages) % pages, applied: world.applied })}
    >
      <Icon name={by < 0 ? "left" : "right"} />
    </button>
  );
  return (
    <PartitionLog {...logOf(world, name, partition, from, from + slots)}>
      {partition.leader === -1 && (
        <Badge tone="bad" icon="alert">
          no leader
        </Badge>
      )}
      {partition.leader_epoch !== undefined && <span class="muted small">leader epoch {partition.leader_epoch}</span>}
      {pages > 1 && [turn(-1, "Earlier"), turn(1, "Later")]}
    </PartitionLog>
  );
}

/** A topic's partitions have as many slots each, so that they line up. */
function TopicView({ world, topic }: { world: World; topic: string }) {
  const logs = entries(world.state.partitions).filter(([, partition]) => partition.topic === topic);
  const lengths = logs.flatMap(([name]) => world.extents.get(name) ?? []).map(({ from, to }) => to - from);
  const slots = Math.min(Math.max(Math.ceil(fewestSlots / logs.length), ...lengths), mostSlots);
  return (
    <div class="logs" style={{ "--slots": slots }}>
      {logs
        .sort(([, a], [, b]) => a.partition - b.partition)
        .map(([name, partition]) => (
          <LogView key={name} world={world} name={name} partition={partition} slots={slots} />
        ))}
    </div>
  );
}

function BrokerView({ world }: { world: World }) {
  const { broker, nodes, partitions } = world.state;
  const status = nodes ? undefined : statuses[broker?.status ?? ""];
  const topics = [...new Set(entries(partitions).map(([, partition]) => partition.topic))];
  return (
    <div class="broker" data-down={status !== undefined}>
      <div class="row heading">
        <Icon name="server" />
        {nodes ? "Cluster" : "Broker"}
        {status && (
          <Badge tone={status.tone} icon={status.icon}>
            {status.label}
          </Badge>
        )}
        {entries(nodes).map(([id, node]) => (
          <Badge key={id} tone={nodeTrouble(node) ? "bad" : "good"} icon={nodeTrouble(node) ? "bolt" : "check"}>
            node {id} {nodeTrouble(node)} {node.delay_ms ? `(+${node.delay_ms} ms)` : ""}
          </Badge>
        ))}
      </div>
      <div class="topics">
        {topics.map((topic) => (
          <TopicView key={topic} world={world} topic={topic} />
        ))}
      </div>
    </div>
  );
}

/** The states that the run can show, so that the legend holds still. */
function statesOf({ trace, lost, duplicated }: World): RecordState[] {
  const has = (type: string) => trace.actors.some((actor) => actor.type === type);
  const when = (holds: unknown, ...states: RecordState[]) => (holds ? states : []);
  return [
    ...when(has("consumer") || has("pipeline"), "fetched", "processed"),
    ...when(has("share-consumer"), "acquired", "available", "accepted", "archived"),
    ...when(
      trace.actors.some((actor) => actor.config["transactional.id"]),
      "open",
      "aborted",
    ),
    ...when(trace.state.nodes, "uncommitted"),
    ...when(lost.size, "lost"),
    ...when(duplicated.size, "duplicated"),
  ];
}

export function Stage({ playback }: { playback: Playback }) {
  const { trace } = playback;
  const stop = useWatch(playback, () => playback.stop);
  const world = useMemo(() => new World(trace), [trace]).moveTo(stop.events);
  const stage = useRef<HTMLDivElement>(null);
  const sky = useRef<HTMLDivElement>(null);
  const drawn = useRef(stop.events);
  useLayoutEffect(() => {
    if (!stage.current || !sky.current) return;
    if (playback.pace > 0 && !stillness.matches) fly(stage.current, sky.current, trace.events, drawn.current, stop.events, playback.pace);
    else sky.current.replaceChildren();
    drawn.current = stop.events;
  }, [stop]);

  const latest = trace.events[stop.told];
  const cast = (group: string | undefined) =>
    trace.actors
      .filter((actor) => actor.group === group)
      .map((actor) => (
        <ActorView key={actor.name} world={world} actor={actor} active={latest?.actor === actor.name && latest.at_ms === stop.atMillis} />
      ));
  const producers = cast(undefined);
  const groups = [...new Set(trace.actors.flatMap((actor) => actor.group ?? []))];
  return (
    <div class="stage" ref={stage}>
      <div class="scene">
        {producers.length > 0 && (
          <section class="producers" aria-label="Producers">
            {producers}
          </section>
        )}
        <BrokerView world={world} />
        {groups.length > 0 && (
          <div class="groups">
            {groups.map((name) => {
              const group = world.state.groups?.[name];
              const badge = group?.rebalancing && (
                <Badge tone="warn" icon="again">
                  rebalancing
                </Badge>
              );
              return (
                <Group key={name} name={name} kind={group?.type === "share" ? "share group" : "group"} badges={badge}>
                  {cast(name)}
                </Group>
              );
            })}
          </div>
        )}
      </div>
      <Legend states={statesOf(world)} />
      <div class="sky" ref={sky} aria-hidden="true" />
    </div>
  );
}
