title: A long pause makes a zombie of a consumer
subject: rebalancing
duration: 16s
topics:
  - {name: orders, count: 4}
actors:
  - name: c1
    type: consumer
    config: &config {group.id: g, auto.offset.reset: earliest, enable.auto.commit: false, session.timeout.ms: 6000}
    process: 500ms
    commit: after
  - {name: c2, type: consumer, config: *config, process: 500ms, commit: after, start: 2s}
timeline:
  - {after: {processed: 1}, do: pause, actor: c1, for: 10s}
steps:
  - {at: 500ms, title: The world stops for c1, text: "A long garbage collection stops its heartbeats too."}
  - {at: 6s, title: It is taken for dead, text: "Its partition goes to c2."}
  - {at: 10500ms, title: It wakes up, text: "It has records in hand, and no reason to think that time has passed. The broker can refuse its commit, but not its work."}
expect:
  - {group: g, duplicated: 0-3, lost: none, causes: evicted-before-commit}
  - {actor: c1, commits: none}
takeaway: One owner a partition is true of commits, not of side effects. Two members can process the same record at once.
settings: [session.timeout.ms]
