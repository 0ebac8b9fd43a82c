title: A new group with earliest reads all that the log still holds
subject: offset reset
duration: 5s
topics:
  - {name: orders, config: {retention.ms: -1}, records: [foo, bar]}
actors:
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest}, start: 3s}
steps:
  - {at: 0s, title: Records first, text: "They were written before the group existed. With a retention of -1, age never removes them."}
  - {at: 3s, title: A new group, text: "The group has no commit, so auto.offset.reset decides where it starts."}
expect:
  - {actor: c1, processed: foo bar}
  - {group: g, lost: none, duplicated: none}
takeaway: The earliest offset is the oldest that retention has left, which need not be 0.
settings: [auto.offset.reset, retention.ms, log.retention.check.interval.ms]
