package kafka

// Settings are the broker settings, as KEY=VALUE, in which the reference differs
// from Kafka's defaults. They shorten timers, and lower the bounds on timers, so
// that a test waits for seconds and not minutes. To compare Weir with the
// reference, give it the same.
func Settings() []string {
	return []string{
		"group.initial.rebalance.delay.ms=0",
		"group.min.session.timeout.ms=1000",
		"group.consumer.assignment.interval.ms=0",
		"group.share.assignment.interval.ms=0",
		"group.share.min.record.lock.duration.ms=1000",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms=250",
		"producer.id.expiration.check.interval.ms=250",
		"log.cleaner.backoff.ms=250",
		"log.retention.check.interval.ms=500",
	}
}

// singleNodeSettings let Kafka run alone, and start and answer quickly.
func singleNodeSettings() []string {
	return []string{
		"process.roles=broker,controller",
		"node.id=1",
		"controller.listener.names=CONTROLLER",
		"offsets.topic.replication.factor=1",
		"offsets.topic.num.partitions=2",
		"transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1",
		"transaction.state.log.num.partitions=2",
		"share.coordinator.state.topic.replication.factor=1",
		"share.coordinator.state.topic.min.isr=1",
		"share.coordinator.state.topic.num.partitions=2",
		"log.cleaner.dedupe.buffer.size=4194304",
		"log.initial.task.delay.ms=0",
		"controller.quorum.append.linger.ms=0",
		// A loaded machine can starve the broker, which its controller would then fence.
		"broker.session.timeout.ms=120000",
	}
}
