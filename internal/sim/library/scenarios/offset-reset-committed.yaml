title: A valid commit beats auto.offset.reset
subject: offset reset
duration: 16s
topics:
  - {name: orders, records: [foo, bar]}
groups:
  - {name: g, committed: [{offset: 1}]}
  - {name: unlucky, committed: [{offset: 1}]}
actors:
  - name: c1
    type: consumer
    config: {group.id: g, auto.offset.reset: latest, enable.auto.commit: false}
    start: 1s
    process: 1s
    commit: after
  - name: c2
    type: consumer
    config: {group.id: unlucky, auto.offset.reset: latest, enable.auto.commit: false, session.timeout.ms: 6000}
    start: 1s
    process: 1s
    commit: after
timeline:
  - {at: 0s, do: describe, group: g}
  - {after: {processed: 1}, do: crash, actor: c2, for: 1s}
  - {at: 4s, do: describe, group: g}
steps:
  - {at: 0s, title: A commit from an earlier run, text: "Both groups have read part of the log before."}
  - {at: 1s, title: The restart, text: "Each consumer finds its group's commit, so auto.offset.reset is never looked at."}
  - {at: 2s, title: A commit and a crash, text: "c1 commits what it has processed. c2 dies just before doing the same."}
  - {at: 7s, title: The commit still rules, text: "c2 is back, and starts from the same commit as before."}
expect:
  - {actor: c1, processed: bar}
  - {group: g, describes: 1 2 1 | 2 2 0, lost: none, duplicated: none}
  - {actor: c2, processed: bar bar}
  - {group: unlucky, lost: none, duplicated: 1}
takeaway: The setting applies only where there is no valid commit. Changing it does not rewind or advance a group that has one.
settings: [auto.offset.reset]
