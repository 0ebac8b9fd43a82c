title: With none, a missing commit is an error
subject: offset reset
duration: 3s
topics:
  - {name: orders, records: [foo, bar]}
actors:
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: none, session.timeout.ms: 6000}}
steps:
  - {at: 0s, title: A new group, text: "The consumer joins, gets the partition, and asks for the group's commit. It is not allowed to guess."}
expect:
  - {actor: c1, error: no offset, polls: none}
takeaway: With none, a lost or expired commit stops the application, where the other values would skip or repeat records in silence. Set the first offsets by hand.
settings: [auto.offset.reset]
