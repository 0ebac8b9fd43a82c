title: Acquire modes, stopping at each batch (Weir's own rule, not Kafka's)
subject: share groups
duration: 3s
topics:
  - {name: orders}
groups:
  - {name: rl, config: {share.auto.offset.reset: earliest, weir.share.batch.boundary: stop}}
  - {name: bo, config: {share.auto.offset.reset: earliest, weir.share.batch.boundary: stop}}
actors:
  - {name: shop, type: producer, config: {linger.ms: 1000}}
  - name: rl-1
    type: share-consumer
    config: {group.id: rl, share.acquire.mode: record_limit, max.poll.records: 3}
    polls: [660ms, 1260ms, 1860ms, 2460ms]
  - name: bo-1
    type: share-consumer
    config: {group.id: bo, share.acquire.mode: batch_optimized, max.poll.records: 3}
    polls: [660ms, 1260ms, 1860ms, 2460ms]
timeline:
  - {at: 580ms, do: write, actor: shop, count: 2}
  - {at: 580ms, do: write, actor: shop, count: 2}
  - {at: 580ms, do: write, actor: shop, count: 2}
steps:
  - {at: 0s, title: Idle, text: "Two share groups differ only in their acquire mode. They use weir.share.batch.boundary=stop, which Apache Kafka does not have."}
  - {at: 580ms, title: Three batches are written, text: "All are in the log before anyone polls."}
  - {at: 660ms, title: Poll 1, text: "With record_limit, max.poll.records is a hard limit, even inside a batch. With batch_optimized, under stop, an acquisition ends with its producer batch."}
  - {at: 1260ms, title: Poll 2, text: "Each poll accepts the records of the one before, and acquires more."}
  - {at: 1860ms, title: Poll 3, text: "rl is done, and bo takes its last batch."}
  - {at: 2460ms, title: Both are drained, text: "Every record has been accepted once in each group."}
expect:
  - {actor: rl-1, polls: 0-2 | 3-5}
  - {actor: bo-1, polls: 0-1 | 2-3 | 4-5}
  - {group: rl, once: 6, lost: none, duplicated: none}
  - {group: bo, once: 6, lost: none, duplicated: none}
takeaway: Stopping at a batch's edge is Weir's own rule. Apache Kafka extends an acquisition to the end of a batch, as share-batch-optimized-kafka shows.
settings: [share.acquire.mode, max.poll.records, weir.share.batch.boundary]
