title: Aborted records are in the log, and the default isolation shows them
subject: transactions
duration: 6s
topics:
  - {name: payments}
actors:
  - {name: app, type: producer, config: {transactional.id: app-1}}
  - {name: uncommitted-1, type: consumer, config: {group.id: uncommitted, isolation.level: read_uncommitted, auto.offset.reset: earliest}}
  - {name: committed-1, type: consumer, config: {group.id: committed, isolation.level: read_committed, auto.offset.reset: earliest}}
timeline:
  - {at: 1s, do: begin, actor: app}
  - {at: 1s, do: write, actor: app, records: [mistake]}
  - {at: 2s, do: abort, actor: app}
  - {at: 3s, do: begin, actor: app}
  - {at: 3s, do: write, actor: app, records: [payment]}
  - {at: 4s, do: commit, actor: app}
steps:
  - {at: 1s, title: An open transaction, text: "Its record is appended at once, like any other."}
  - {at: 2s, title: The abort, text: "Nothing is removed. A marker, which takes an offset, says that the transaction failed."}
  - {at: 4s, title: A commit, text: "A read_committed consumer has waited for the markers, and drops what was aborted."}
expect:
  - {actor: uncommitted-1, processed: mistake payment}
  - {actor: committed-1, processed: payment, polls: 2}
  - {topic: payments, log: (mistake) payment}
takeaway: Transactions protect only readers that set isolation.level=read_committed, which is not the default.
settings: [isolation.level]
