title: One link breaks, and every node stays up
subject: replication
duration: 14s
cluster: {nodes: 3}
topics:
  - {name: orders}
actors:
  - {name: writer, type: producer}
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest}}
timeline:
  - {at: 500ms, do: write, records: [before]}
  - {at: 2s, do: cut-link, nodes: [1, 2], for: 10s}
  - {at: 2500ms, do: write, records: [during]}
  - {at: 9s, do: write, records: [later]}
  - {at: 13s, do: write, records: [after]}
steps:
  - {at: 2s, title: A link breaks, text: "Nothing passes between nodes 1 and 2. Node 3 and the clients still reach both."}
  - {at: 2500ms, title: A majority is enough, text: "Node 1 leads, and together with node 3 it is a majority, so the write is committed without node 2."}
  - {at: 9s, title: The leader stays, text: "Node 2 cannot take the lead away. Node 3 still hears from node 1, and votes for no other."}
  - {at: 12s, title: The link heals, text: "All three replicas have every record, and no client has had to wait."}
expect:
  - {topic: orders, log: before during later after, repeated: none, missing: none}
  - {group: g, once: 4, lost: none, duplicated: none}
takeaway: A partition needs a leader that reaches a majority of its replicas. It does not need every link to work.
settings: [acks, weir.cluster.failure.timeout.ms]
