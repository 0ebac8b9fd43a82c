title: A crash before the next auto commit repeats work
subject: commits
duration: 18s
topics:
  - {name: orders, count: 8}
actors:
  - name: c1
    type: consumer
    config: &config {group.id: g, auto.offset.reset: earliest, max.poll.records: 4, session.timeout.ms: 6000}
    process: 500ms
  - {name: c2, type: consumer, config: *config, process: 500ms, start: 2s}
timeline:
  - {after: {processed: 2}, do: crash, actor: c1}
steps:
  - {at: 0s, title: The first poll, text: "c1 gets its first records and starts on them."}
  - {at: 1s, title: The crash, text: "c1 dies part-way through. It has not polled again, so it has had no chance to commit."}
  - {at: 2s, title: A successor waits, text: "c2 asks to join, but the broker still counts c1 as a member until its session times out."}
  - {at: 6s, title: The takeover, text: "c2 gets the partition. It can only start from what the group has committed, and knows nothing of c1's work."}
expect:
  - {group: g, lost: none, duplicated: 0-1, once: 6, causes: crash-before-commit}
takeaway: If records are processed on the polling thread, auto commit is at least once. A crash repeats whatever was done since the last commit.
settings: [enable.auto.commit, auto.commit.interval.ms, session.timeout.ms]
