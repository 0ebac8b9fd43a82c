title: An eager rebalance stops every partition
subject: rebalancing
duration: 22s
topics:
  - {name: orders, partitions: 4, count: 4}
actors:
  - name: c1
    type: consumer
    config: &config {group.id: g, auto.offset.reset: earliest, partition.assignment.strategy: org.apache.kafka.clients.consumer.RangeAssignor}
  - {name: c2, type: consumer, config: *config, start: 4s}
timeline:
  - {at: 20s, do: write, partition: 0, count: 1}
  - {at: 20s, do: write, partition: 1, count: 1}
  - {at: 20s, do: write, partition: 2, count: 1}
  - {at: 20s, do: write, partition: 3, count: 1}
steps:
  - {at: 0s, title: One member, text: "It owns every partition."}
  - {at: 4s, title: A second joins, text: "The first hears of it in its next heartbeat. It gives up all that it has, even what it will get back, and joins again."}
  - {at: 20s, title: The work is divided, text: "Each new owner went on from the commit that was made before the handover."}
expect:
  - {group: g, revoked: 4, busy: 2, once: 8, lost: none, duplicated: none}
takeaway: Under an eager assignor, which is the classic protocol's default, the whole group stands still until its slowest member has rejoined.
settings: [partition.assignment.strategy, heartbeat.interval.ms]
