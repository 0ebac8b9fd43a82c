title: A record goes to another member when its lock lapses
subject: share groups
duration: 24s
topics:
  - {name: jobs, records: [report]}
groups:
  - {name: workers, config: {share.auto.offset.reset: earliest, share.record.lock.duration.ms: 15000}}
actors:
  - {name: slow, type: share-consumer, config: {group.id: workers}, process: 21s}
  - {name: quick, type: share-consumer, config: {group.id: workers}, process: 1s, start: 1s}
steps:
  - {at: 0s, title: A lock, text: "The slow member acquires the record. Nobody else can have it while the lock lasts."}
  - {at: 15s, title: The lock's time is up, text: "The broker cannot tell slow from stuck. It frees the record, and counts the next delivery."}
  - {at: 21s, title: The first member finishes, text: "Nothing told it to stop."}
expect:
  - {actor: slow, polls: 0}
  - {actor: quick, polls: 0 (delivery 2)}
  - {group: workers, duplicated: 0, lost: none, causes: lock-expired}
takeaway: Share groups are at least once. Make the lock longer than the slowest poll's work, or renew it.
settings: [share.record.lock.duration.ms]
