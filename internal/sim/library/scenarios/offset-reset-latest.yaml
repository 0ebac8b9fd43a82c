title: A new group with latest reads only what comes later
subject: offset reset
duration: 5s
topics:
  - {name: orders, records: [foo, bar]}
actors:
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: latest, enable.auto.commit: false}}
timeline:
  - {at: 2s, do: describe, group: g}
  - {at: 3s, do: write, records: [baz]}
steps:
  - {at: 0s, title: A new group, text: "With no commit, the consumer asks for the end of the log, and keeps the answer in its memory alone."}
  - {at: 2s, title: What the tools show, text: "A position is not a commit. Until there is one, the group has neither a current offset nor a lag."}
  - {at: 3s, title: A later record, text: "This one is past the consumer's position."}
expect:
  - {actor: c1, polls: 2, processed: baz}
  - {group: g, describes: "- 2 -", lost: none}
takeaway: The default, latest, means the end of the log at the moment when the partition is assigned. Nothing remembers that place until the first commit.
settings: [auto.offset.reset, enable.auto.commit]
