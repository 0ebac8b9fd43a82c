title: A leader dies before it answers, with and without idempotence
subject: replication
duration: 8s
cluster: {nodes: 3}
topics:
  - {name: with-idempotence, records: [first]}
  - {name: without-idempotence, records: [first]}
actors:
  - {name: idempotent, type: producer}
  - {name: plain, type: producer, config: {enable.idempotence: false}}
  - {name: reader, type: consumer, topics: [with-idempotence, without-idempotence], config: {group.id: g, auto.offset.reset: earliest}}
timeline:
  - {at: 0s, do: delay-response, api: Produce, count: 2, for: 1s}
  - {at: 1s, do: write, actor: idempotent, topic: with-idempotence, records: [payment]}
  - {at: 1s, do: write, actor: plain, topic: without-idempotence, records: [payment]}
  - {at: 1500ms, do: crash, node: leader, for: 4s}
  - {at: 4s, do: write, actor: idempotent, topic: with-idempotence, records: [next]}
steps:
  - {at: 1s, title: "Committed, and not yet answered", text: "Node 1 leads both partitions. A majority has each payment, and the answers are about to go out."}
  - {at: 1500ms, title: The leader dies, text: "Its followers elect one of themselves, in a higher epoch. Only a replica that has every committed record can win."}
  - {at: 1600ms, title: The retries, text: "Both producers look up the new leader and send again. Sequence numbers are replicated with the records, so it knows the idempotent one's batch, though it never took it from that producer."}
  - {at: 5500ms, title: The old leader returns, text: "It follows the new one, and copies what it has missed."}
expect:
  - {topic: with-idempotence, log: first payment next, repeated: none}
  - {topic: without-idempotence, log: first payment payment, repeated: 2}
  - {group: g, once: 6, lost: none}
takeaway: A failover makes producers retry writes that may have succeeded. With idempotence, which is the default, the new leader stores each once.
settings: [enable.idempotence, acks, retries]
