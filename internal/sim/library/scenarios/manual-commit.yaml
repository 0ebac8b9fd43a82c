title: Commit after processing for at least once, before it for at most once
subject: commits
duration: 18s
topics:
  - {name: orders, count: 8}
actors:
  - name: after-1
    type: consumer
    config: {group.id: after, enable.auto.commit: false, auto.offset.reset: earliest, max.poll.records: 4, session.timeout.ms: 6000}
    process: 500ms
    commit: after
  - name: before-1
    type: consumer
    config: {group.id: before, enable.auto.commit: false, auto.offset.reset: earliest, max.poll.records: 4, session.timeout.ms: 6000}
    process: 500ms
    commit: before
timeline:
  - {after: {processed: 2}, do: crash, actor: after-1, for: 1s}
  - {after: {processed: 2}, do: crash, actor: before-1, for: 1s}
steps:
  - {at: 0s, title: Two orders of work, text: "One application commits when it has finished a poll's records. The other commits as soon as it has them."}
  - {at: 1s, title: The same crash, text: "Both die part-way through their first poll's records, and are started again."}
  - {at: 6s, title: Each goes back to its commit, text: "One commit is behind the work that was done, and the other ahead of it."}
expect:
  - {group: after, lost: none, duplicated: 0-1}
  - {group: before, lost: 2-3, duplicated: none, causes: committed-before-processing}
takeaway: Processing and committing are two acts, and a crash can fall between them. Their order chooses between duplicates and loss.
settings: [enable.auto.commit, max.poll.records]
