title: A share group's broker writes the dead letters
subject: share groups
duration: 5s
topics:
  - {name: jobs, records: [good, bad]}
  - {name: dlq.jobs, config: {errors.deadletterqueue.group.enable: true}}
groups:
  - name: workers
    config: {share.auto.offset.reset: earliest, errors.deadletterqueue.topic.name: dlq.jobs, errors.deadletterqueue.copy.record.enable: true}
actors:
  - name: w1
    type: share-consumer
    config: {group.id: workers, share.acknowledgement.mode: explicit}
    process: 500ms
    special: [{value: bad, then: reject}]
steps:
  - {at: 0s, title: A group with a dead-letter topic, text: "The topic must allow it, and its name must have the cluster's prefix."}
  - {at: 1s, title: A rejection, text: "The broker writes a letter before it archives the record. It does the same at the delivery limit."}
expect:
  - {topic: dlq.jobs, log: bad}
  - {group: workers, once: 1, lost: 1, causes: rejected}
takeaway: By default a letter holds only headers that say where the record was. Turn on copying to keep its key and value.
settings: [errors.deadletterqueue.topic.name, errors.deadletterqueue.copy.record.enable]
