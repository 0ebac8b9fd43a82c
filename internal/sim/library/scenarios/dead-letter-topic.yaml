title: A poison pill stops one consumer, and goes to the other's dead-letter topic
subject: basics
duration: 16s
topics:
  - {name: orders, records: [first, poison, last]}
  - {name: orders-dead}
actors:
  - name: careful-1
    type: consumer
    config: {group.id: careful, auto.offset.reset: earliest, enable.auto.commit: false}
    process: 500ms
    commit: each
    output: orders-dead
    special: [{value: poison, then: dead-letter}]
  - name: brittle-1
    type: consumer
    config: {group.id: brittle, auto.offset.reset: earliest, enable.auto.commit: false, session.timeout.ms: 6000}
    process: 500ms
    commit: each
    special: [{value: poison, then: crash}]
timeline:
  - {at: 3s, do: start, actor: brittle-1}
steps:
  - {at: 1s, title: A record that cannot be processed, text: "One application writes it to another topic and commits past it. The other dies."}
  - {at: 3s, title: A restart does not help, text: "A consumer group has one offset a partition, so the same record comes first again."}
expect:
  - {group: careful, once: 2, lost: 1, causes: dead-lettered}
  - {topic: orders-dead, log: poison}
  - {group: brittle, once: 1, waiting: 1-2, lost: none}
takeaway: In a consumer group, dead letters are the application's job. Write the letter first, and commit after it.
settings: [enable.auto.commit]
