title: Seeking back and resetting offsets both replay the log
subject: basics
duration: 10s
topics:
  - {name: orders, records: [a, b, c]}
actors:
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest}, process: 100ms}
timeline:
  - {at: 2s, do: seek, actor: c1, offset: 2}
  - {at: 4s, do: stop, actor: c1, for: 3s}
  - {at: 6s, do: reset-offsets, group: g, offset: 0}
steps:
  - {at: 2s, title: A seek, text: "It moves a running consumer's position, and the broker is not told."}
  - {at: 6s, title: A reset, text: "An administrator writes a new commit for the group, which must be empty."}
expect:
  - {actor: c1, processed: a b c c a b c}
  - {group: g, duplicated: 0-2, lost: none}
takeaway: A log can be read again for as long as retention keeps it.
settings: [retention.ms]
