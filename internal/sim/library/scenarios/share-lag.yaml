title: The start offset moves only over a finished prefix
subject: share groups
duration: 9s
topics:
  - {name: jobs, records: [slow, a, b, c]}
groups:
  - {name: workers, config: {share.auto.offset.reset: earliest}}
actors:
  - name: w1
    type: share-consumer
    config: &config {group.id: workers, max.poll.records: 1, share.acquire.mode: record_limit}
    process: 6s
  - {name: w2, type: share-consumer, config: *config, process: 1s, start: 1s}
timeline:
  - {at: 2500ms, do: describe, group: workers}
  - {at: 5s, do: describe, group: workers}
  - {at: 8s, do: describe, group: workers}
steps:
  - {at: 0s, title: The oldest record is slow, text: "The start offset (SPSO) is the lowest that is not finished."}
  - {at: 1s, title: The others overtake it, text: "The end offset (SPEO) follows the highest record handed out. Between the two, the broker keeps each record's state."}
  - {at: 5s, title: Lag counts what is unfinished, text: "It falls with each acceptance, although the start offset has not moved."}
  - {at: 6s, title: The prefix is finished, text: "The start offset jumps over everything that was waiting behind the slow record."}
expect:
  - {group: workers, describes: 0 4 3 | 0 4 1 | 4 4 0, once: 4}
takeaway: A share group's lag is not the log's end less its start offset. One stuck record holds the start offset, and in the end the window of records in flight.
settings: [share.partition.max.record.locks, max.poll.records]
