title: A group divides partitions, and each group gets every record
subject: basics
duration: 10s
topics:
  - {name: orders, partitions: 2}
  - {name: refunds, partitions: 2}
actors:
  - {name: billing-1, type: consumer, topics: [orders, refunds], config: {group.id: billing, auto.offset.reset: earliest}}
  - {name: billing-2, type: consumer, topics: [orders, refunds], config: {group.id: billing, auto.offset.reset: earliest}}
  - {name: audit-1, type: consumer, topics: [orders, refunds], config: {group.id: audit, auto.offset.reset: earliest}}
timeline:
  - {at: 6s, do: write, topic: orders, partition: 0, records: [o1]}
  - {at: 6s, do: write, topic: orders, partition: 1, records: [o2]}
  - {at: 7s, do: write, topic: refunds, partition: 0, records: [r1]}
  - {at: 7s, do: write, topic: refunds, partition: 1, records: [r2]}
steps:
  - {at: 0s, title: Assignment, text: "Within a group a partition has one owner. A member may own many, of many topics."}
  - {at: 6s, title: Records arrive, text: "Reading removes nothing, so each group has its own place in the same logs."}
expect:
  - {group: billing, once: 4, busy: 2}
  - {group: audit, once: 4, busy: 1}
takeaway: Use one group.id to divide the work, and different ones to give each application everything.
settings: [partition.assignment.strategy, group.protocol]
