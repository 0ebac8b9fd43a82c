title: When retention passes a commit, the setting applies again
subject: offset reset
duration: 11s
broker: {log.retention.check.interval.ms: 1000}
topics:
  - {name: orders, config: {retention.ms: 5000}, records: [foo, bar]}
groups:
  - {name: latest, committed: [{offset: 1}]}
  - {name: earliest, committed: [{offset: 1}]}
actors:
  - {name: latest-1, type: consumer, config: {group.id: latest, auto.offset.reset: latest}, start: 9s}
  - {name: earliest-1, type: consumer, config: {group.id: earliest, auto.offset.reset: earliest}, start: 9s}
timeline:
  - {at: 8s, do: write, records: [baz]}
steps:
  - {at: 0s, title: Two stopped groups, text: "Each has a commit part-way through the log."}
  - {at: 5s, title: Retention, text: "The broker removes old records without regard to who has read them."}
  - {at: 9s, title: The groups return, text: "A fetch below the start of the log is out of range, and the consumer falls back on auto.offset.reset."}
expect:
  - {group: latest, lost: 1-2, causes: removed-before-read reset-to-latest}
  - {group: earliest, lost: 1, once: 1, causes: removed-before-read}
takeaway: What retention removed is gone under either value. With latest, the group also skips everything that was still there.
settings: [auto.offset.reset, retention.ms]
