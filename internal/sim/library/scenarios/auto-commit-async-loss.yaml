title: Auto commit with a background worker loses records
subject: commits
duration: 20s
topics:
  - {name: orders, count: 8}
actors:
  - name: c1
    type: consumer
    config: &config {group.id: g, auto.offset.reset: earliest, session.timeout.ms: 6000}
    process: 2s
    worker: true
  - {name: c2, type: consumer, config: *config, process: 200ms, start: 9s}
timeline:
  - {at: 7s, do: crash, actor: c1}
  - {at: 8s, do: describe, group: g}
steps:
  - {at: 0s, title: Handing off, text: "c1 puts the records in a worker's queue and goes straight back to poll."}
  - {at: 5s, title: The commit runs ahead, text: "To the client, a record that poll has returned is finished. It commits past those that are still in the queue."}
  - {at: 7s, title: The crash, text: "The queue was only in memory."}
  - {at: 9s, title: The takeover, text: "c2 starts from the commit. The lag looks healthy, and nothing reports an error."}
expect:
  - {group: g, lost: 3-7, duplicated: none, causes: committed-before-processing, describes: 8 8 0}
takeaway: Auto commit is safe only if each poll's records are finished before the next poll. With workers, turn it off and commit what they have finished.
settings: [enable.auto.commit, auto.commit.interval.ms]
