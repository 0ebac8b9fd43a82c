title: The coordinator dies inside a transaction
subject: replication
duration: 8s
cluster: {nodes: 3}
topics:
  - {name: transfers, partitions: 2}
actors:
  - {name: bank, type: producer, config: {transactional.id: bank-1}}
  - {name: ledger, type: consumer, config: {group.id: g, isolation.level: read_committed, auto.offset.reset: earliest}}
timeline:
  - {at: 1s, do: begin, actor: bank}
  - {at: 1s, do: write, actor: bank, partition: 0, records: [debit]}
  - {at: 2s, do: crash, node: coordinator, actor: bank, for: 4s}
  - {at: 3s, do: write, actor: bank, partition: 1, records: [credit]}
  - {at: 4s, do: commit, actor: bank}
steps:
  - {at: 1s, title: Half of a transfer, text: "The coordinator has noted that the transaction touches the first partition. That note is a record in a replicated log of its own."}
  - {at: 2s, title: The coordinator dies, text: "Whichever node comes to lead that log replays it, and is the coordinator. The transaction is still open."}
  - {at: 3s, title: The other half, text: "The producer goes on with the same id and epoch. Its application notices nothing."}
  - {at: 4s, title: The commit, text: "The new coordinator writes a marker to both partitions, even the one that only its predecessor was told of. The reader gets both halves."}
expect:
  - {topic: transfers, log: transfers-0@debit | transfers-1@credit}
  - {group: g, once: 2, lost: none, duplicated: none}
  - {actor: bank, error: none}
takeaway: A transaction lives in a replicated log, not in a node. It outlasts its coordinator, if the failover is over within transaction.timeout.ms.
settings: [transaction.timeout.ms, isolation.level]
