title: With latest, a new partition's first records are lost
subject: offset reset
duration: 17s
topics:
  - {name: orders, records: [foo, bar]}
actors:
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: latest, metadata.max.age.ms: 10000}}
timeline:
  - {at: 1s, do: add-partitions, count: 1}
  - {at: 2s, do: write, partition: 1, records: [early-1, early-2]}
  - {at: 15s, do: write, partition: 1, records: [late]}
steps:
  - {at: 0s, title: A running group, text: "It owns the topic's only partition."}
  - {at: 1s, title: The topic grows, text: "A producer learns of the new partition first, and writes to it."}
  - {at: 10s, title: The group finds out, text: "Its metadata is refreshed and it rebalances. The new partition has no commit, however old the group is."}
expect:
  - {group: g, lost: orders-1@0-1, causes: reset-to-latest}
  - {actor: c1, processed: late}
takeaway: The setting applies per partition. By default a consumer may take five minutes to notice a new one, and latest skips all that is written meanwhile.
settings: [auto.offset.reset, metadata.max.age.ms]
