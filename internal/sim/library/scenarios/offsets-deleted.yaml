title: A group whose offsets are deleted is new again
subject: offset reset
duration: 11s
topics:
  - {name: orders, records: [foo, bar]}
actors:
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: latest}}
timeline:
  - {at: 1s, do: write, records: [baz]}
  - {at: 3s, do: stop, actor: c1, for: 4s}
  - {at: 5s, do: delete-offsets, group: g}
  - {at: 6s, do: write, records: [missed-1, missed-2]}
  - {at: 9s, do: write, records: [qux]}
steps:
  - {at: 0s, title: An ordinary run, text: "The consumer reads, and commits as it closes."}
  - {at: 5s, title: The offsets are deleted, text: "That is allowed because the group is empty. Producers write on."}
  - {at: 7s, title: The restart, text: "The broker has no memory of the group's place, so auto.offset.reset applies."}
expect:
  - {group: g, lost: 3-4, duplicated: none, causes: reset-to-latest}
  - {actor: c1, processed: baz qux}
takeaway: Deleting offsets does not mean starting from the beginning. To replay, reset them to a chosen offset.
settings: [auto.offset.reset]
