title: Retention removes old records, read or not
subject: basics
duration: 15s
broker: {log.retention.check.interval.ms: 1000}
topics:
  - {name: events, config: {retention.ms: 10000, segment.ms: 2000}, records: [old-1, old-2]}
actors:
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest}, start: 13s}
timeline:
  - {at: 6s, do: write, records: [new-1, new-2]}
steps:
  - {at: 6s, title: A new segment, text: "The first has been open for longer than segment.ms, so this write starts another."}
  - {at: 10s, title: The old segment's time is up, text: "Retention removes whole segments, once their newest record is old enough."}
  - {at: 13s, title: A new group, text: "Offsets are never reused, so the log now starts above zero."}
expect:
  - {topic: events, log: new-1 new-2}
  - {actor: c1, polls: 2-3}
takeaway: Retention is the least time that a record is kept. A record stays until everything in its segment has expired.
settings: [retention.ms, segment.ms]
