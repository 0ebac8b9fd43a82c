import { Badge } from "../views/shell";
import { type GroupList, withQuery } from "./api";
import { figure, name } from "./format";
import { useLive } from "./live";
import { Heading, Loaded, Pager, pageSize, Search, Table } from "./parts";
import { groupHref, numberIn, topicHref } from "./route";

export function GroupState({ state }: { state: string }) {
  const [tone, icon] =
    state === "Stable"
      ? (["good", "check"] as const)
      : /Empty|Dead/.test(state)
        ? (["plain", "circle"] as const)
        : (["warn", "again"] as const);
  return (
    <Badge tone={tone} icon={icon}>
      {state}
    </Badge>
  );
}

const mostTopics = 4;

export function GroupsPage({ share, query }: { share: boolean; query: URLSearchParams }) {
  const [search, skip] = [query.get("search") ?? "", numberIn(query, "skip") ?? 0];
  const live = useLive<GroupList>(withQuery("/groups", { type: share ? "share" : "classic,consumer", search, skip, limit: pageSize }));
  const title = share ? "Share groups" : "Groups";
  const none = (
    <>
      There are no {share ? "share" : "consumer"} groups. Start one with{" "}
      <code>weir {share ? "console-share-consumer" : "consume"} --topic TOPIC --group NAME</code>, or{" "}
      <a href={`/playground/${share ? "share-queue" : "consumer-groups"}`}>see how they work</a>.
    </>
  );
  return (
    <>
      <Heading title={title}>
        <Search label="Find a group" parameter="search" value={search} />
      </Heading>
      <Loaded live={live}>
        {({ groups, total }) => (
          <div class="card flush">
            <Table
              label={title}
              rows={groups}
              keyOf={(group) => group.id}
              empty={search || total ? "No group matches." : none}
              columns={[
                { title: "Group", class: "name", cell: (group) => <a href={groupHref(group.id, group.type)}>{name(group.id)}</a> },
                { title: "State", cell: (group) => <GroupState state={group.state} /> },
                !share && { title: "Protocol", class: "wide", cell: (group) => group.type },
                {
                  title: "Topics",
                  class: "name wide",
                  cell: ({ topics }) => (
                    <span class="row">
                      {topics.slice(0, mostTopics).map((topic) => (
                        <a key={topic} href={topicHref(topic)}>
                          {topic}
                        </a>
                      ))}
                      {topics.length > mostTopics && <span class="muted">and {topics.length - mostTopics} more</span>}
                    </span>
                  ),
                },
                { title: "Members", class: "number", cell: (group) => figure(group.member_count) },
                { title: "Lag", class: "number", cell: (group) => figure(group.lag) },
              ]}
            />
            <Pager skip={skip} total={total} />
          </div>
        )}
      </Loaded>
    </>
  );
}
