title: A leader is cut off, and does not know it yet
subject: replication
duration: 10s
cluster: {nodes: 3}
topics:
  - {name: orders}
actors:
  - {name: careful, type: producer}
  - {name: careless, type: producer, config: {acks: 0}}
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest}}
timeline:
  - {at: 500ms, do: write, actor: careful, records: [before]}
  - {at: 1s, do: write, actor: careless, records: [lucky]}
  - {at: 2s, do: cut-off, node: leader, for: 5s}
  - {at: 2200ms, do: write, actor: careless, records: [unlucky]}
  - {at: 2400ms, do: write, actor: careful, records: [during]}
steps:
  - {at: 2s, title: The network splits, text: "Node 1 loses touch with the other nodes. Clients still reach it, and for a moment it believes that it leads."}
  - {at: 2400ms, title: Writes that go nowhere, text: "It takes both records, and can commit neither. It acknowledges nothing, but a producer with acks=0 has not asked it to."}
  - {at: 3s, title: Two against one, text: "After weir.cluster.failure.timeout.ms of silence the majority elects a leader. A little later the old one steps down, and refuses the write that was waiting, so its producer sends it to the new one."}
  - {at: 7s, title: The network heals, text: "Node 1 finds a higher epoch, drops the records that only it had, and copies the leader's. No consumer ever saw them."}
expect:
  - {topic: orders, log: before lucky during, repeated: none, missing: unlucky}
  - {group: g, once: 3, lost: none, duplicated: none}
takeaway: Two nodes may both believe that they lead, but only the one with a majority can commit. Under acks=0 a producer never learns which it wrote to.
settings: [acks, weir.cluster.failure.timeout.ms]
