title: A second producer with the same transactional id fences the first
subject: transactions
duration: 8s
topics:
  - {name: payments}
actors:
  - {name: zombie, type: producer, config: {transactional.id: app-1}}
  - {name: successor, type: producer, config: {transactional.id: app-1}, start: 2s}
  - {name: reader, type: consumer, config: {group.id: g, isolation.level: read_committed, auto.offset.reset: earliest}}
timeline:
  - {at: 1s, do: begin, actor: zombie}
  - {at: 1s, do: write, actor: zombie, records: [stale]}
  - {at: 3s, do: begin, actor: successor}
  - {at: 3s, do: write, actor: successor, records: [fresh]}
  - {at: 4s, do: commit, actor: successor}
  - {at: 5s, do: commit, actor: zombie}
steps:
  - {at: 1s, title: A producer stalls, text: "It has a transaction open, and is taken for dead."}
  - {at: 2s, title: A successor starts, text: "Taking the transactional id raises its epoch, and aborts what the last holder left open."}
  - {at: 5s, title: The first wakes up, text: "It tries to commit under its old epoch."}
expect:
  - {actor: zombie, error: PRODUCER_FENCED}
  - {actor: reader, processed: fresh}
  - {topic: payments, log: (stale) fresh}
takeaway: One transactional id has one live producer. Give each instance its own, and keep it across restarts.
settings: [transactional.id, isolation.level]
