title: Five requests in flight, and the first fails
subject: idempotence
duration: 4s
topics:
  - {name: with-idempotence}
  - {name: without-idempotence}
actors:
  - {name: idempotent, type: producer, config: {batch.size: 0, max.in.flight.requests.per.connection: 5}}
  - {name: plain, type: producer, config: {batch.size: 0, max.in.flight.requests.per.connection: 5, enable.idempotence: false}}
  - {name: reader, type: consumer, topics: [with-idempotence, without-idempotence], config: {group.id: g, auto.offset.reset: earliest}, start: 3s}
timeline:
  - {at: 0s, do: write, actor: idempotent, topic: with-idempotence, records: [start]}
  - {at: 0s, do: write, actor: plain, topic: without-idempotence, records: [start]}
  - {at: 1s, do: error, actor: idempotent, api: Produce, error: NOT_ENOUGH_REPLICAS}
  - {at: 1s, do: error, actor: plain, api: Produce, error: NOT_ENOUGH_REPLICAS}
  - {at: 1s, do: delay, actor: idempotent, api: Produce, for: 10ms}
  - {at: 1s, do: delay, actor: plain, api: Produce, for: 10ms}
  - {at: 1s, do: write, actor: idempotent, topic: with-idempotence, records: [a, b, c, d, e]}
  - {at: 1s, do: write, actor: plain, topic: without-idempotence, records: [a, b, c, d, e]}
steps:
  - {at: 0s, title: A first write, text: "From now on the partition knows which sequence number the idempotent producer must send next."}
  - {at: 1s, title: Five requests at once, text: "Each holds one record, and the first is refused with an error that may pass. With sequence numbers, the broker refuses what follows a gap."}
  - {at: 1110ms, title: The retries, text: "Each producer sends again what was refused."}
expect:
  - {topic: with-idempotence, log: start a b c d e}
  - {topic: without-idempotence, log: start b c d e a}
takeaway: Without idempotence, order survives a retry only with one request in flight. With it, up to five are safe.
settings: [enable.idempotence, max.in.flight.requests.per.connection]
