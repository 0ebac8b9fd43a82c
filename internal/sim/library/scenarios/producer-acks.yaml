title: With acks=0 a lost request is a lost record
subject: basics
duration: 5s
topics:
  - {name: unacknowledged}
  - {name: acknowledged}
actors:
  - {name: hasty, type: producer, config: {acks: 0}}
  - {name: patient, type: producer, config: {acks: all}}
timeline:
  - {at: 0s, do: drop-request, actor: hasty, api: Produce, skip: 1}
  - {at: 0s, do: drop-request, actor: patient, api: Produce, skip: 1}
  - {at: 1s, do: write, actor: hasty, topic: unacknowledged, records: [a, b, c], every: 1s}
  - {at: 1s, do: write, actor: patient, topic: acknowledged, records: [a, b, c], every: 1s}
steps:
  - {at: 1s, title: Two producers, text: "One counts a record as written once it is on the socket. The other waits for the broker's answer."}
  - {at: 2s, title: A request is lost, text: "Only a producer that expects an answer can miss it, and try again."}
expect:
  - {topic: unacknowledged, log: a c, missing: b}
  - {topic: acknowledged, log: a b c, missing: none}
takeaway: With acks=0 the producer reports success for records that the broker never had, and retries do nothing.
settings: [acks, retries]
