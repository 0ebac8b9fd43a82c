title: What a transaction costs its readers and its producer
subject: transactions
duration: 8s
topics:
  - {name: payments}
actors:
  - {name: transactional, type: producer, config: {transactional.id: app-1}}
  - {name: plain, type: producer}
  - {name: uncommitted-1, type: consumer, config: {group.id: uncommitted, isolation.level: read_uncommitted, auto.offset.reset: earliest}}
  - {name: committed-1, type: consumer, config: {group.id: committed, isolation.level: read_committed, auto.offset.reset: earliest}}
timeline:
  - {at: 1s, do: begin, actor: transactional}
  - {at: 1s, do: write, actor: transactional, records: [held]}
  - {at: 2s, do: write, actor: plain, records: [bystander]}
  - {at: 3s, do: describe, group: committed}
  - {at: 6s, do: commit, actor: transactional}
steps:
  - {at: 1s, title: An open transaction, text: "The last stable offset stays at its first record while the high watermark moves on."}
  - {at: 2s, title: A bystander, text: "This record is in no transaction, but it lies behind an open one, and readers keep to the order of the log."}
  - {at: 6s, title: The commit, text: "It takes a round trip that the plain producer does not make; the verdict counts them. Then the marker frees the last stable offset."}
expect:
  - {actor: uncommitted-1, polls: 0 | 1}
  - {actor: committed-1, polls: 0-1}
  - {actor: plain, writes: 1 request}
  - {actor: transactional, writes: 2 requests}
takeaway: A read_committed consumer is as late as the oldest open transaction in its partition. Clients from before KIP-890 (weir.transaction.version=1) make a further round trip to enrol partitions.
settings: [isolation.level, weir.transaction.version]
