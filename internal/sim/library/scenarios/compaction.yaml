title: Compaction keeps the last record of each key
subject: basics
duration: 10s
broker: {log.cleaner.backoff.ms: 1000}
topics:
  - name: prices
    config: {cleanup.policy: compact, segment.ms: 2000, min.cleanable.dirty.ratio: 0.1}
    records: [apple=1, pear=2, apple=3, plum=4, plum=]
actors:
  - {name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest}, start: 8s}
timeline:
  - {at: 3500ms, do: write, records: [pear=5]}
steps:
  - {at: 0s, title: A log of changes, text: "One key has been updated, and one deleted by a tombstone: a record without a value."}
  - {at: 3500ms, title: A new segment, text: "The cleaner never touches the segment that is being written, nor looks at its keys. The one before is now fair game."}
  - {at: 8s, title: A new reader, text: "Offsets keep their numbers, so there are gaps. A tombstone stays for delete.retention.ms, so that readers learn of the deletion."}
expect:
  - {topic: prices, log: pear=2 apple=3 plum= pear=5}
  - {group: g, lost: "0, 3", causes: compacted}
takeaway: A compacted topic promises each key's latest value, not every change, and not that each key appears only once.
settings: [cleanup.policy, segment.ms, min.compaction.lag.ms]
