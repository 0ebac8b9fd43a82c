title: Auto commit happens inside poll, not on a timer
subject: commits
duration: 17s
topics:
  - {name: orders, count: 16}
actors:
  - name: c1
    type: consumer
    config: {group.id: g, auto.offset.reset: earliest, max.poll.records: 4}
    polls: [0s, 9s, 12s, 16s]
    process: 200ms
steps:
  - {at: 0s, title: The first poll, text: "The consumer joins and gets its first records. Its position moves past them at once, and nothing is committed."}
  - {at: 5s, title: The interval passes, text: "No timer fires. The consumer looks at the clock only when the application calls poll."}
  - {at: 9s, title: The second poll, text: "Poll finds that the interval has passed. It commits the position that earlier polls reached, and only then returns more records."}
  - {at: 12s, title: The third poll, text: "The interval counts from the last commit, and has not passed again, so this poll only returns records."}
  - {at: 16s, title: The fourth poll, text: "This commit covers two polls. The consumer never closes, so nothing commits the records that it gets now."}
expect:
  - {actor: c1, polls: 0-3 | 4-7 | 8-11 | 12-15, commits: 4 at 9s | 12 at 16s}
  - {group: g, once: 16, lost: none, duplicated: none, committed: 12}
takeaway: Auto commit stores what earlier polls returned, at the first poll after the interval. The commit always trails the work.
settings: [enable.auto.commit, auto.commit.interval.ms, max.poll.records]
