title: Read, process and write exactly once, through aborts and a crash
subject: transactions
duration: 22s
topics:
  - {name: orders, partitions: 3, records: [a=o1, b=o2, c=o3, d=o4, e=o5, f=o6, g=o7, h=o8, i=o9]}
  - {name: orders-enriched, partitions: 3}
actors:
  - name: enricher
    type: pipeline
    output: orders-enriched
    config:
      group.id: enrichers
      transactional.id: enricher-1
      enable.auto.commit: false
      isolation.level: read_committed
      auto.offset.reset: earliest
      max.poll.records: 3
      session.timeout.ms: 6000
    process: 300ms
    special: [{value: o5, then: abort, times: 1}]
  - name: reader
    type: consumer
    topics: [orders-enriched]
    config: {group.id: readers, isolation.level: read_committed, auto.offset.reset: earliest}
timeline:
  - {after: {flushes: 2}, do: crash, actor: enricher, for: 1s}
steps:
  - {at: 0s, title: One transaction a poll, text: "The results and the input offsets go into the same transaction, so both count or neither does. After an abort the pipeline goes back to its commits."}
  - {at: 1800ms, title: A crash is coming, text: "The pipeline will die with its results written and its offsets sent, just before it commits. Its successor takes the transactional id, which aborts that work."}
  - {at: 6s, title: The successor takes over, text: "It starts from the offsets of the last transaction that committed."}
expect:
  - {group: enrichers, once: 9, lost: none, duplicated: none}
  - {group: readers, once: 9, lost: none, duplicated: none}
takeaway: Work may be done twice, but each input's result is committed once. That holds only for what goes to Kafka, and only for readers with read_committed.
settings: [transactional.id, isolation.level, enable.auto.commit]
