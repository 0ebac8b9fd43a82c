title: Lag is the log's end less the commit
subject: basics
duration: 13s
topics:
  - {name: orders, count: 2}
actors:
  - name: c1
    type: consumer
    config: {group.id: g, auto.offset.reset: earliest, enable.auto.commit: false}
    process: 1s
    commit: each
timeline:
  - {at: 1200ms, do: write, count: 8}
  - {at: 2500ms, do: describe, group: g}
  - {at: 6500ms, do: describe, group: g}
  - {at: 12s, do: describe, group: g}
steps:
  - {at: 0s, title: A steady consumer, text: "It commits after every record."}
  - {at: 1200ms, title: A burst, text: "The log takes it at once. A slow consumer never holds a producer back."}
  - {at: 6500ms, title: Catching up, text: "The consumer has had every record in its memory for some time, but lag counts only commits."}
expect:
  - {group: g, describes: 2 10 8 | 6 10 4 | 10 10 0, once: 10}
takeaway: Lag is what would be read again after a crash. It says nothing of records that were committed and never processed.
settings: [max.poll.records, enable.auto.commit]
