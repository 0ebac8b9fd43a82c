title: A share group makes a queue of one partition
subject: share groups
duration: 6s
topics:
  - {name: jobs, count: 9}
groups:
  - {name: workers, config: {share.auto.offset.reset: earliest}}
actors:
  - name: w1
    type: share-consumer
    config: &config {group.id: workers, max.poll.records: 1, share.acquire.mode: record_limit}
    process: 1s
  - {name: w2, type: share-consumer, config: *config, process: 1s}
  - {name: w3, type: share-consumer, config: *config, process: 1s}
steps:
  - {at: 0s, title: One partition for all, text: "Every member is assigned it. The broker locks each record for whoever fetches it."}
  - {at: 1s, title: Accept and take the next, text: "A poll accepts the records of the one before, and the broker hands out the lowest that are free."}
expect:
  - {group: workers, once: 9, lost: none, duplicated: none, busy: 3}
takeaway: A share group tracks each record, not one offset a partition. It gains parallelism and gives up order.
settings: [max.poll.records, share.acquire.mode]
