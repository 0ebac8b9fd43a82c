title: A static member restarts without a rebalance
subject: rebalancing
duration: 16s
topics:
  - {name: orders, partitions: 2}
actors:
  - {name: c1, type: consumer, config: {group.id: g, group.instance.id: host-1, auto.offset.reset: earliest, session.timeout.ms: 15000}}
  - {name: c2, type: consumer, config: {group.id: g, group.instance.id: host-2, auto.offset.reset: earliest, session.timeout.ms: 15000}}
timeline:
  - {at: 6s, do: crash, actor: c2, for: 5s}
  - {at: 7s, do: write, partition: 0, records: [for-c1]}
  - {at: 7s, do: write, partition: 1, records: [for-c2]}
steps:
  - {at: 0s, title: Members with names, text: "Each has a group.instance.id that outlives its process."}
  - {at: 6s, title: One goes down, text: "Its partition is kept for it until its session times out, so its records wait."}
  - {at: 11s, title: It is back, text: "The broker knows the name, and hands back the same assignment. The other member is not disturbed."}
expect:
  - {actor: c1, processed: for-c1}
  - {actor: c2, processed: for-c2}
  - {group: g, lost: none, duplicated: none}
takeaway: Static membership trades a rebalance for a pause on one member's partitions. Set session.timeout.ms above the time of a restart.
settings: [group.instance.id, session.timeout.ms]
