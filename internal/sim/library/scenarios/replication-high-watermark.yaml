title: The high watermark waits for a follower
subject: replication
duration: 7s
cluster: {nodes: 3}
topics:
  - {name: orders}
actors:
  - {name: shop, type: producer}
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest, enable.auto.commit: false}}
timeline:
  - {at: 1s, do: write, actor: shop, records: [quick]}
  - {at: 2s, do: slow, node: 3, by: 350ms}
  - {at: 2500ms, do: write, actor: shop, records: [still-quick]}
  - {at: 4s, do: slow, node: 2, by: 200ms}
  - {at: 5s, do: write, actor: shop, records: [waits]}
steps:
  - {at: 1s, title: Three copies, text: "The leader, node 1, sends each write to its followers. The high watermark is how far a majority has it on disk. Only then is the write acknowledged, and only then can it be read."}
  - {at: 2500ms, title: One slow follower, text: "The leader and one follower are a majority, so nobody waits for node 3. Apache Kafka would wait for every in-sync replica."}
  - {at: 5s, title: Two slow followers, text: "Now the leader alone has the record. It lies above the high watermark, where no consumer or tool can see it, because a crash could still undo it."}
  - {at: 5400ms, title: The quicker one answers, text: "One round trip later a majority has it. The producer and the consumer hear of it at the same moment."}
expect:
  - {group: g, once: 3, lost: none, duplicated: none}
  - {topic: orders, log: quick still-quick waits}
takeaway: A write takes as long as the quickest majority. Until then it is neither acknowledged nor readable, so nobody acts on a record that might vanish.
settings: [acks, request.timeout.ms]
