title: A lost acknowledgement and a retry, with and without idempotence
subject: idempotence
duration: 3s
topics:
  - {name: with-idempotence}
  - {name: without-idempotence}
actors:
  - {name: idempotent, type: producer}
  - {name: plain, type: producer, config: {enable.idempotence: false}}
  - {name: reader, type: consumer, topics: [with-idempotence, without-idempotence], config: {group.id: g, auto.offset.reset: earliest}, start: 2s}
timeline:
  - {at: 0s, do: drop-response, actor: idempotent, api: Produce}
  - {at: 0s, do: drop-response, actor: plain, api: Produce}
  - {at: 1s, do: write, actor: idempotent, topic: with-idempotence, records: [payment]}
  - {at: 1s, do: write, actor: plain, topic: without-idempotence, records: [payment]}
steps:
  - {at: 1s, title: The answer is lost, text: "The broker has stored each record. Neither producer can tell that from a request that never arrived."}
  - {at: 1100ms, title: The retry, text: "An idempotent producer's batch carries its id and a sequence number, by which the broker knows it."}
  - {at: 2s, title: What a reader gets, text: "To a consumer, a second copy is simply another record."}
expect:
  - {topic: with-idempotence, log: payment, repeated: none}
  - {topic: without-idempotence, log: payment payment, repeated: 1}
takeaway: Idempotence makes the client's own retries safe. It is on by default, and acks=1 or retries=0 turns it off without a word.
settings: [enable.idempotence, acks, retries]
