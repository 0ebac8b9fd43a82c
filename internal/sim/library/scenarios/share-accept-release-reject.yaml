title: The three answers to a record
subject: share groups
duration: 7s
topics:
  - {name: jobs, records: [good, flaky, bad]}
groups:
  - {name: workers, config: {share.auto.offset.reset: earliest}}
actors:
  - name: w1
    type: share-consumer
    config: {group.id: workers, share.acknowledgement.mode: explicit}
    process: 1s
    special:
      - {value: flaky, then: release, times: 1}
      - {value: bad, then: reject}
timeline:
  - {at: 6s, do: describe, group: workers}
steps:
  - {at: 0s, title: Three records, text: "One will succeed, one will fail for now, and one can never succeed."}
  - {at: 3s, title: The answers are sent, text: "An accepted record is done. A released one is free to be delivered again. A rejected one is archived."}
  - {at: 6s, title: Nothing is left, text: "Accepted and archived records both count as finished."}
expect:
  - {actor: w1, polls: 0-2 | 1 (delivery 2), processed: good flaky}
  - {group: workers, lost: 2, causes: rejected, describes: 3 3 0}
takeaway: Release what may work next time, and reject what never will. A rejected record is gone unless the group has a dead-letter topic.
settings: [share.acknowledgement.mode]
