title: With latest, a crash before the first commit loses records
subject: offset reset
duration: 20s
topics:
  - {name: orders, records: [foo, bar]}
actors:
  - name: A
    type: consumer
    config: &config {group.id: g, auto.offset.reset: latest, enable.auto.commit: false, session.timeout.ms: 6000, heartbeat.interval.ms: 1000}
    commit: after
    special: [{value: baz, takes: 2s}]
  - {name: B, type: consumer, config: *config, commit: after, start: 100ms}
timeline:
  - {at: 5s, do: write, records: [baz]}
  - {at: 6s, do: crash, actor: A}
  - {at: 17s, do: describe, group: g}
  - {at: 18s, do: write, records: [qux]}
steps:
  - {at: 0s, title: A new group of two, text: "The one partition goes to A, which starts at the end of the log. B stands by."}
  - {at: 5s, title: A record arrives, text: "A gets it and starts work."}
  - {at: 6s, title: A dies, text: "It has neither processed the record nor ever committed."}
  - {at: 11s, title: B takes over, text: "Once A's session times out, B looks for the group's commit. Without one the setting applies again, and the end of the log has moved."}
  - {at: 17s, title: No sign of trouble, text: "The tools have no lag to show for a group without a commit, and later records flow as usual."}
expect:
  - {group: g, lost: 2, duplicated: none, causes: reset-to-latest, describes: "- 3 -"}
  - {actor: A, polls: 2, processed: none}
  - {actor: B, polls: 3, processed: qux}
takeaway: Until a partition's first commit, each new owner applies latest afresh. Use earliest, or commit the position as soon as the partition is assigned.
settings: [auto.offset.reset, enable.auto.commit]
