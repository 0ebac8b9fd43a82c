title: Aborting does not rewind the consumer
subject: transactions
duration: 6s
topics:
  - {name: orders, count: 6}
  - {name: orders-enriched}
actors:
  - name: enricher
    type: pipeline
    output: orders-enriched
    config: {group.id: g, transactional.id: enricher-1, enable.auto.commit: false, isolation.level: read_committed, auto.offset.reset: earliest, max.poll.records: 2}
    process: 500ms
    special: [{value: m3, then: abort, times: 1}]
    after_abort: continue
steps:
  - {at: 0s, title: A transactional loop, text: "Each poll's results and offsets are committed together."}
  - {at: 2s, title: An abort, text: "It undoes the results and the offsets. The consumer's position is in its own memory, and stays where the poll left it."}
  - {at: 3s, title: The next commit, text: "An offset covers everything below it, the aborted input included."}
expect:
  - {group: g, lost: 2-3, once: 4, causes: aborted-without-rewind, committed: 6}
takeaway: After an abort, seek back to the committed offsets. Remove after_abort from this scenario to see that.
settings: [max.poll.records]
