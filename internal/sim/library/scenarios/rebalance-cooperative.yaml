title: A cooperative rebalance stops only what moves
subject: rebalancing
duration: 22s
topics:
  - {name: orders, partitions: 4, count: 4}
actors:
  - name: c1
    type: consumer
    config: &config {group.id: g, auto.offset.reset: earliest, partition.assignment.strategy: org.apache.kafka.clients.consumer.CooperativeStickyAssignor}
  - {name: c2, type: consumer, config: *config, start: 4s}
timeline:
  - {at: 20s, do: write, partition: 0, count: 1}
  - {at: 20s, do: write, partition: 1, count: 1}
  - {at: 20s, do: write, partition: 2, count: 1}
  - {at: 20s, do: write, partition: 3, count: 1}
steps:
  - {at: 0s, title: One member, text: "It owns every partition."}
  - {at: 4s, title: A second joins, text: "It takes two rounds. In the first, the owner learns what to give up and keeps the rest. In the second, the freed partitions are assigned."}
  - {at: 20s, title: The work is divided, text: "Each new owner went on from the commit that was made before the handover."}
expect:
  - {group: g, revoked: 2, busy: 2, once: 8, lost: none, duplicated: none}
takeaway: Partitions that stay are read throughout. Those that move wait for a second round, and every member still takes part in both.
settings: [partition.assignment.strategy, heartbeat.interval.ms]
