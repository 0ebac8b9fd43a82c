title: A test writes while its consumer is still joining
subject: offset reset
duration: 8s
broker: {group.initial.rebalance.delay.ms: 3000}
topics:
  - {name: orders, records: [foo, bar]}
actors:
  - {name: listener, type: consumer, config: {group.id: g, auto.offset.reset: latest}}
  - {name: test, type: producer}
timeline:
  - {at: 1s, do: write, actor: test, records: [expected]}
steps:
  - {at: 0s, title: The test starts its consumer, text: "It has subscribed and is polling, but Kafka holds a new group's first rebalance open for more members."}
  - {at: 1s, title: The test writes, text: "It takes the consumer to be listening."}
  - {at: 3s, title: The first assignment, text: "Only now does the consumer choose its position."}
expect:
  - {group: g, lost: 2, causes: reset-to-latest}
  - {actor: listener, polls: none}
takeaway: In tests use earliest, or wait until the consumer has a position before you write. A sleep only makes the race rarer.
settings: [auto.offset.reset, group.initial.rebalance.delay.ms]
