title: A consumer that polls too seldom loses its partitions
subject: rebalancing
duration: 18s
topics:
  - {name: orders, count: 4}
actors:
  - name: slow
    type: consumer
    config: &config {group.id: g, auto.offset.reset: earliest, enable.auto.commit: false, max.poll.interval.ms: 5000}
    process: 3s
    commit: after
  - {name: quick, type: consumer, config: *config, process: 100ms, commit: after, start: 1s}
steps:
  - {at: 0s, title: Too much for one poll, text: "The records will take longer than max.poll.interval.ms allows between polls."}
  - {at: 5s, title: The interval is up, text: "Heartbeats were fine, but the client leaves the group for its application. The application is not told, and works on."}
  - {at: 12s, title: The commit comes too late, text: "The partition has another owner by now."}
expect:
  - {group: g, duplicated: 0-3, lost: none, causes: evicted-before-commit}
  - {actor: slow, commits: none}
takeaway: The time for one record, times max.poll.records, must fit in max.poll.interval.ms. If every member is that slow, the group repeats the same records for ever.
settings: [max.poll.interval.ms, max.poll.records]
