title: Under KIP-848 the broker moves partitions one heartbeat at a time
subject: rebalancing
duration: 22s
topics:
  - {name: orders, partitions: 4, count: 4}
actors:
  - name: c1
    type: consumer
    config: &config {group.id: g, auto.offset.reset: earliest, group.protocol: consumer}
  - {name: c2, type: consumer, config: *config, start: 4s}
timeline:
  - {at: 20s, do: write, partition: 0, count: 1}
  - {at: 20s, do: write, partition: 1, count: 1}
  - {at: 20s, do: write, partition: 2, count: 1}
  - {at: 20s, do: write, partition: 3, count: 1}
steps:
  - {at: 0s, title: One member, text: "It owns every partition."}
  - {at: 4s, title: A second joins, text: "The broker works out the new assignment. It tells the owner what to give up, and passes that on once the owner has confirmed it."}
  - {at: 20s, title: The work is divided, text: "Each new owner went on from the commit that was made before the handover."}
expect:
  - {group: g, revoked: 2, busy: 2, once: 8, lost: none, duplicated: none}
takeaway: There is no round that all members must attend, so a slow member delays only its own partitions. Weir's members beat faster than Kafka's by default.
settings: [group.protocol, consumer.heartbeat.interval.ms]
