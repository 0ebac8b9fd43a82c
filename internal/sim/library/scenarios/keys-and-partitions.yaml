title: A key chooses its partition, until the topic grows
subject: basics
duration: 6s
topics:
  - {name: orders, partitions: 3}
actors:
  - {name: shop, type: producer, config: {metadata.max.age.ms: 1000}}
timeline:
  - {at: 0s, do: write, actor: shop, records: [alice=1, bob=1, carol=1, dave=1]}
  - {at: 1s, do: write, actor: shop, records: [alice=2, bob=2, carol=2, dave=2]}
  - {at: 2s, do: add-partitions, count: 1}
  - {at: 5s, do: write, actor: shop, records: [alice=3, bob=3, carol=3, dave=3]}
steps:
  - {at: 0s, title: Hashing, text: "The producer takes the murmur2 hash of the key, modulo the number of partitions."}
  - {at: 1s, title: The same keys again, text: "Each goes where it went before, so its records stay in order."}
  - {at: 5s, title: After the topic has grown, text: "The modulus is new, and old records do not move."}
expect:
  - topic: orders
    log: orders-0@alice=1 bob=1 alice=2 bob=2 | orders-1@dave=1 dave=2 alice=3 | orders-2@carol=1 carol=2 bob=3 carol=3 dave=3
takeaway: Kafka keeps order within a partition only. Adding partitions can split a key's history between two.
settings: [partitioner.ignore.keys, metadata.max.age.ms]
