title: Clients ride out a broker's crash
subject: basics
duration: 12s
topics:
  - {name: orders}
actors:
  - {name: shop, type: producer}
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest}, process: 100ms}
timeline:
  - {at: 1s, do: write, actor: shop, count: 8, every: 1s}
  - {at: 3500ms, do: crash, actor: broker, for: 3s}
steps:
  - {at: 1s, title: A steady stream, text: "Each record is on disk before it is acknowledged."}
  - {at: 3500ms, title: The broker dies, text: "The producer keeps new records in its buffer, for up to delivery.timeout.ms."}
  - {at: 6500ms, title: It is back, text: "It recovers its logs and its groups from disk, and the clients connect again."}
expect:
  - {group: g, once: 8, lost: none, duplicated: none}
  - {topic: orders, log: m0 m1 m2 m3 m4 m5 m6 m7}
takeaway: With the default producer settings, an outage shorter than delivery.timeout.ms costs only time.
settings: [delivery.timeout.ms, request.timeout.ms, acks]
