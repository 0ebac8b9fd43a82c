title: Idempotence does not survive a restart
subject: idempotence
duration: 6s
topics:
  - {name: payments}
actors:
  - {name: app, type: producer}
  - {name: reader, type: consumer, config: {group.id: g, auto.offset.reset: earliest}, start: 4s}
timeline:
  - {at: 1s, do: write, actor: app, records: [payment]}
  - {after: {flushes: 1}, do: crash, actor: app, for: 1s}
  - {at: 3s, do: write, actor: app, records: [payment]}
steps:
  - {at: 1s, title: Written but not noted, text: "The application dies before it can record that the payment was sent."}
  - {at: 3s, title: Sent again, text: "The new process has a new producer id, with sequence numbers of its own. The broker never compares contents."}
expect:
  - {topic: payments, log: payment payment}
  - {actor: reader, processed: payment payment}
takeaway: Idempotence covers one producer's retries, not an application's resends. For those, give each record an id that readers can check.
settings: [enable.idempotence]
