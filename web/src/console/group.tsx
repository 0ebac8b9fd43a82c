import { Client, Group } from "../views/group";
import { Badge } from "../views/shell";
import { recordStates } from "../views/states";
import { type GroupDetail, type GroupOffset, type ShareWindow, withQuery } from "./api";
import { LagChart } from "./chart";
import { shareStates } from "./drawing";
import { ActionButton, ActionOutcome, useAction } from "./faults";
import { SomeFindings } from "./findings";
import { counted, figure, name, span, visible } from "./format";
import { GroupState } from "./groups";
import { useLive } from "./live";
import { Facts, Heading, Loaded, Pager, pageSize, Table } from "./parts";
import { href, numberIn, offsetHref, partitionHref } from "./route";

const mostRanges = 6;

function InFlight({ window, members }: { window: ShareWindow; members: GroupDetail["members"] }) {
  return (
    <span class="row">
      {window.ranges.slice(0, mostRanges).map((range) => {
        const { label, icon, tone } = recordStates[shareStates[range.state]];
        const holder = members.find((member) => member.id === range.member_id)?.client_id ?? range.member_id;
        return (
          <Badge key={range.first_offset} tone={tone} icon={icon}>
            <span>
              {span(range.first_offset, range.last_offset)} {label}
              {holder && ` by ${name(holder)}`}
              {range.deliveries > 1 && ` ×${range.deliveries}`}
            </span>
          </Badge>
        );
      })}
      {window.range_count > mostRanges && <span class="muted small">and {window.range_count - mostRanges} more</span>}
    </span>
  );
}

function Offsets({ data, skip }: { data: GroupDetail; skip: number }) {
  const share = data.group.type === "share";
  const most = Math.max(1, ...data.offsets.map((row) => row.lag ?? 0));
  const link = ({ topic, partition, offset, lag }: GroupOffset) =>
    offset !== null && lag ? offsetHref(topic, partition, offset) : partitionHref(topic, partition);
  return (
    <div class="card flush">
      <Table
        label="Offsets"
        rows={data.offsets}
        keyOf={(row) => `${row.topic} ${row.partition}`}
        empty="It has no offsets and no partitions."
        columns={[
          {
            title: "Partition",
            class: "name",
            cell: (row) => (
              <>
                <a href={link(row)}>
                  {row.topic}-{row.partition}
                </a>
                {row.window && <InFlight window={row.window} members={data.members} />}
              </>
            ),
          },
          {
            title: share ? "Members" : "Owner",
            class: "name wide",
            cell: ({ owner, owner_count }) =>
              !owner ? <i class="muted">none</i> : owner_count > 1 ? counted(owner_count, "member") : name(owner.client_id),
          },
          { title: share ? "Start" : "Committed", class: "number", cell: (row) => row.offset ?? <i class="muted">none</i> },
          { title: "High watermark", class: "number wide", cell: (row) => row.high_watermark ?? "–" },
          {
            title: "Lag",
            class: "number",
            cell: ({ lag }) => (
              <span class="lag">
                <span class="bar wide" style={{ "--share": (lag ?? 0) / most }} />
                <b>{figure(lag)}</b>
              </span>
            ),
          },
        ]}
      />
      <Pager skip={skip} total={data.offset_count} />
    </div>
  );
}

export function GroupPage({ id, query }: { id: string; query: URLSearchParams }) {
  const skip = numberIn(query, "skip") ?? 0;
  const live = useLive<GroupDetail>(`${withQuery("/group", { skip, limit: pageSize })}&id=${encodeURIComponent(id)}`);
  const action = useAction();
  const group = live.data?.group;
  const share = group?.type === "share";
  const trail = [share ? { label: "Share groups", href: href("/share-groups") } : { label: "Groups", href: href("/groups") }];
  return (
    <>
      <Heading title={name(id)} trail={trail} badges={group && <GroupState state={group.state} />}>
        {!!group?.member_count && <ActionButton with={action} label="Rebalance" body={{ action: "rebalance", group: id }} />}
        {share && <ActionButton with={action} label="Expire locks" body={{ action: "expire-locks", group: id }} />}
      </Heading>
      <ActionOutcome of={action} />
      <Loaded live={live}>
        {(data) => (
          <>
            <Facts
              facts={{
                Lag: figure(data.group.lag),
                Members: figure(data.group.member_count),
                Protocol: data.group.type,
                Assignor: visible(data.assignor) || "–",
                Coordinator: `node ${data.group.coordinator}`,
              }}
            />
            <LagChart history={data.lag_history} lagKnown={data.group.lag !== null} />
            <h2>Members</h2>
            <Group name={name(id)} kind={share ? "share group" : "consumer group"}>
              {data.members.length === 0 && <p class="muted">It has no members now.</p>}
              {data.members.map((member) => (
                <Client
                  key={member.id}
                  name={name(member.client_id)}
                  assigned={member.assignment.flatMap(({ topic, partitions }) => partitions.map((index) => `${visible(topic)}-${index}`))}
                >
                  <div class="row">
                    <span class="muted small member">
                      {member.host} · {member.instance_id !== null && `instance ${name(member.instance_id)} · `}
                      {visible(member.id)}
                    </span>
                    <ActionButton with={action} label="Evict" body={{ action: "evict-member", group: id, member: member.id }} />
                  </div>
                </Client>
              ))}
              {data.group.member_count > data.members.length && (
                <p class="muted">And {data.group.member_count - data.members.length} more.</p>
              )}
            </Group>
            <h2>{share ? "Offsets and records in flight" : "Offsets"}</h2>
            <Offsets data={data} skip={skip} />
            {id && <SomeFindings about={{ group: id }} />}
          </>
        )}
      </Loaded>
    </>
  );
}
