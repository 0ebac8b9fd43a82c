title: A shorter interval means fewer duplicates, but not none
subject: commits
duration: 30s
topics:
  - {name: orders, count: 24}
actors:
  - name: long-1
    type: consumer
    config: {group.id: long, auto.commit.interval.ms: 5000, auto.offset.reset: earliest, max.poll.records: 4, session.timeout.ms: 6000}
    process: 500ms
  - name: short-1
    type: consumer
    config: {group.id: short, auto.commit.interval.ms: 1000, auto.offset.reset: earliest, max.poll.records: 4, session.timeout.ms: 6000}
    process: 500ms
timeline:
  - {after: {processed: 22}, do: crash, actor: long-1, for: 1s}
  - {after: {processed: 22}, do: crash, actor: short-1, for: 1s}
steps:
  - {at: 0s, title: Two groups, text: "They read the same stream at the same pace, and differ only in how often they commit."}
  - {at: 11s, title: The same crash, text: "Both die in the middle of a poll's records, and are started again."}
  - {at: 15s, title: Each goes back to its commit, text: "The closer the commit is to the crash, the less is done again. No interval covers the poll that was under way."}
expect:
  - {group: long, lost: none, duplicated: 12-21}
  - {group: short, lost: none, duplicated: 20-21}
takeaway: The interval bounds the repeated work down to one poll's records, and no further. Processing has to be safe to repeat.
settings: [auto.commit.interval.ms, max.poll.records]
