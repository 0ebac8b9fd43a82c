title: Without a majority, a partition stops
subject: replication
duration: 14s
cluster: {nodes: 3}
topics:
  - {name: orders}
actors:
  - {name: patient, type: producer}
  - {name: hasty, type: producer, config: {delivery.timeout.ms: 2000, request.timeout.ms: 1000}}
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest, enable.auto.commit: false}, commit: after}
timeline:
  - {at: 500ms, do: write, actor: hasty, records: [on-three]}
  - {at: 1s, do: crash, node: 3}
  - {at: 2s, do: write, actor: patient, records: [on-two]}
  - {at: 3s, do: crash, node: 2, for: 7s}
  - {at: 6s, do: write, actor: patient, records: [waited]}
  - {at: 6s, do: write, actor: hasty, records: [given-up]}
steps:
  - {at: 1s, title: One node is down, text: "Two of three are still a majority, and writes go on."}
  - {at: 3s, title: Two are down, text: "The leader cannot tell whether the others are dead or have elected a successor without it, so it soon steps down."}
  - {at: 6s, title: Nothing is written or read, text: "Node 1 has every record, and still refuses: whatever it took alone could be lost. The producers keep their records and look for a leader."}
  - {at: 8s, title: One producer gives up, text: "Its delivery.timeout.ms has passed. The application is told, so the record is not lost in silence."}
  - {at: 10s, title: A majority is back, text: "Two nodes elect a leader, and the record that waited is written."}
expect:
  - {topic: orders, log: on-three on-two waited, repeated: none}
  - {group: g, once: 3, lost: none, duplicated: none}
takeaway: Three replicas bear the loss of one, and five of two. Beyond that Weir stops and loses nothing, and delivery.timeout.ms decides how long a producer waits.
settings: [delivery.timeout.ms, request.timeout.ms]
