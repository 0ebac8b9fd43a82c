title: Implicit and explicit acknowledgement
subject: share groups
duration: 6s
topics:
  - {name: jobs, records: [a, b, c, d]}
groups:
  - {name: implicit, config: {share.auto.offset.reset: earliest}}
  - {name: explicit, config: {share.auto.offset.reset: earliest}}
actors:
  - name: implicit-1
    type: share-consumer
    config: {group.id: implicit, share.acknowledgement.mode: implicit, max.poll.records: 2, share.acquire.mode: record_limit}
    polls: [0s, 2s, 4s]
    process: 200ms
  - name: explicit-1
    type: share-consumer
    config: {group.id: explicit, share.acknowledgement.mode: explicit, max.poll.records: 2, share.acquire.mode: record_limit}
    polls: [0s, 2s, 4s]
    process: 200ms
    commit: each
timeline:
  - {at: 3500ms, do: describe, group: implicit}
  - {at: 3500ms, do: describe, group: explicit}
  - {at: 5500ms, do: describe, group: implicit}
steps:
  - {at: 0s, title: The first poll, text: "In explicit mode the application must answer for every record before it may poll again. This one sends each answer at once."}
  - {at: 2s, title: The second poll, text: "In implicit mode the poll itself accepts all that the last one returned, whatever became of it."}
  - {at: 4s, title: The last poll, text: "It returns nothing, and the implicit member still needs it to accept its last records."}
expect:
  - {group: implicit, once: 4, describes: 2 4 2 | 4 4 0}
  - {group: explicit, once: 4, describes: 4 4 0}
takeaway: Implicit mode is the auto commit of share groups. Only explicit mode can release, reject or renew one record.
settings: [share.acknowledgement.mode]
