title: An empty group's commits expire
subject: offset reset
duration: 85s
broker: {offsets.retention.minutes: 1, offsets.retention.check.interval.ms: 5000}
topics:
  - {name: orders, records: [foo, bar]}
actors:
  - {name: earliest-1, type: consumer, config: {group.id: earliest, auto.offset.reset: earliest}}
  - {name: latest-1, type: consumer, config: {group.id: latest, auto.offset.reset: latest}}
timeline:
  - {at: 1s, do: write, records: [baz]}
  - {at: 2s, do: stop, actor: earliest-1, for: 80s}
  - {at: 2s, do: stop, actor: latest-1, for: 80s}
  - {at: 30s, do: write, records: [qux]}
steps:
  - {at: 0s, title: An ordinary run, text: "Both groups read, and commit as they close. Commits are records in the internal topic __consumer_offsets."}
  - {at: 30s, title: A long stop, text: "The groups are empty, and the retention of their offsets is running. By default it is seven days."}
  - {at: 82s, title: The return, text: "A group whose commits have expired is a new group."}
expect:
  - {group: earliest, duplicated: 0-2, lost: none, causes: offsets-removed}
  - {group: latest, lost: 3, duplicated: none, causes: reset-to-latest}
takeaway: After expiry, earliest repeats and latest skips. Keep offsets for longer than your longest stop.
settings: [offsets.retention.minutes, auto.offset.reset]
