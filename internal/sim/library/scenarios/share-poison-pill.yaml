title: The delivery limit ends a record that always fails
subject: share groups
duration: 9s
topics:
  - {name: jobs, records: [first, poison, last]}
groups:
  - {name: workers, config: {share.auto.offset.reset: earliest}}
actors:
  - name: w1
    type: share-consumer
    config: {group.id: workers, share.acknowledgement.mode: explicit}
    process: 500ms
    special: [{value: poison, then: release}]
timeline:
  - {at: 2250ms, do: describe, group: workers}
  - {at: 8s, do: describe, group: workers}
steps:
  - {at: 0s, title: A poison pill, text: "The application releases it every time, hoping for better luck."}
  - {at: 2250ms, title: It blocks nobody, text: "The records around it are finished, but the start offset cannot pass it."}
  - {at: 8s, title: After the limit, text: "A release at the delivery limit archives the record, and the start offset moves on."}
expect:
  - {actor: w1, polls: 0-2 | 1 (delivery 2) | 1 (delivery 3) | 1 (delivery 4) | 1 (delivery 5)}
  - {group: workers, lost: 1, once: 2, causes: delivery-limit, describes: 1 3 1 | 3 3 0}
takeaway: The broker counts deliveries and gives up at the limit. An outage downstream can use them up just as a bad record does.
settings: [share.delivery.count.limit]
