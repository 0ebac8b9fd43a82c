title: Extra members work in a share group, and idle in a consumer group
subject: share groups
duration: 17s
topics:
  - {name: jobs, partitions: 2}
groups:
  - {name: sharing, config: {share.auto.offset.reset: earliest}}
actors:
  - name: s1
    type: share-consumer
    config: &share {group.id: sharing, max.poll.records: 1, share.acquire.mode: record_limit}
    process: 1s
  - {name: s2, type: share-consumer, config: *share, process: 1s}
  - {name: s3, type: share-consumer, config: *share, process: 1s}
  - {name: s4, type: share-consumer, config: *share, process: 1s}
  - name: c1
    type: consumer
    config: &plain {group.id: consuming, auto.offset.reset: earliest}
    process: 1s
  - {name: c2, type: consumer, config: *plain, process: 1s}
  - {name: c3, type: consumer, config: *plain, process: 1s}
  - {name: c4, type: consumer, config: *plain, process: 1s}
timeline:
  - {at: 10s, do: write, partition: 0, count: 4}
  - {at: 10s, do: write, partition: 1, count: 4}
steps:
  - {at: 0s, title: Two kinds of group, text: "Each has more members than the topic has partitions. In a consumer group a partition has one owner."}
  - {at: 10s, title: Work arrives, text: "Watch who gets any, and which group finishes first."}
expect:
  - {group: sharing, once: 8, busy: 4}
  - {group: consuming, once: 8, busy: 2}
takeaway: Partitions cap a consumer group's parallelism. They do not cap a share group's.
settings: [max.poll.records, share.acquire.mode]
