title: An abandoned transaction blocks readers until it times out
subject: transactions
duration: 22s
topics:
  - {name: payments}
actors:
  - {name: app, type: producer, config: {transactional.id: app-1, transaction.timeout.ms: 5000}}
  - {name: reader, type: consumer, config: {group.id: g, isolation.level: read_committed, auto.offset.reset: earliest}}
timeline:
  - {at: 1s, do: begin, actor: app}
  - {at: 1s, do: write, actor: app, records: [abandoned]}
  - {at: 2s, do: crash, actor: app}
  - {at: 3s, do: write, records: [later]}
steps:
  - {at: 2s, title: The producer dies, text: "Its transaction is open, and no successor comes to take its id."}
  - {at: 3s, title: Readers are stuck, text: "What others write piles up behind the last stable offset."}
  - {at: 6s, title: The timeout, text: "The coordinator aborts a transaction that has outlived transaction.timeout.ms, and readers move on."}
expect:
  - {actor: reader, processed: later}
  - {topic: payments, log: (abandoned) later}
takeaway: A producer's transaction.timeout.ms is how long its death can stall every read_committed consumer of its partitions.
settings: [transaction.timeout.ms, isolation.level]
