title: Renewing keeps a slow record with its owner
subject: share groups
duration: 24s
topics:
  - {name: jobs, records: [report]}
groups:
  - {name: workers, config: {share.auto.offset.reset: earliest, share.record.lock.duration.ms: 15000}}
actors:
  - {name: slow, type: share-consumer, config: {group.id: workers, share.acknowledgement.mode: explicit}, process: 21s, renew: 5s}
  - {name: quick, type: share-consumer, config: {group.id: workers}, process: 1s, start: 1s}
steps:
  - {at: 0s, title: A long job, text: "It will take longer than the lock lasts."}
  - {at: 5s, title: A renewal, text: "The owner answers with renew and polls. The lock starts afresh, and the poll returns the same record from the client's memory."}
  - {at: 21s, title: The job is done, text: "A renewal is not a delivery, so it uses up none of the limit."}
expect:
  - {actor: quick, polls: none}
  - {group: workers, once: 1, duplicated: none}
takeaway: Renewal lets a short lock, which recovers quickly from a stuck member, go with long work. It needs explicit mode.
settings: [share.acknowledgement.mode, share.record.lock.duration.ms, share.renew.acknowledge.enable]
