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

// OneReplicaSettings let one node hold the internal topics.
func OneReplicaSettings() []string {
	return []string{
		"offsets.topic.replication.factor=1",
		"transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1",
		"share.coordinator.state.topic.replication.factor=1",
		"share.coordinator.state.topic.min.isr=1",
	}
}

// singleNodeSettings let Kafka run alone.
func singleNodeSettings() []string {
	return []string{"process.roles=broker,controller", "node.id=1", "controller.listener.names=CONTROLLER"}
}

// QuickSettings let Kafka start and answer quickly.
func QuickSettings() []string {
	return []string{
		"offsets.topic.num.partitions=2",
		"transaction.state.log.num.partitions=2",
		"share.coordinator.state.topic.num.partitions=2",
		"log.cleaner.dedupe.buffer.size=4194304",
		"log.initial.task.delay.ms=0",
		"controller.quorum.append.linger.ms=0",
		// A loaded machine can starve the broker, which its controller would then fence.
		"broker.session.timeout.ms=120000",
	}
}

// The one user that the reference knows under SASL/PLAIN. Those of SCRAM are made through its API.
const (
	PlainUser     = "plain"
	PlainPassword = "plain-secret"
)

// AuthorizerSettings switch ACLs on, for all clients but those that do not authenticate.
func AuthorizerSettings() []string {
	return []string{"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS"}
}

func saslSettings() []string {
	const listener, security = "listener.name.sasl_plaintext.", "org.apache.kafka.common.security."
	return []string{
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		listener + "plain.sasl.jaas.config=" + security + "plain.PlainLoginModule required user_" + PlainUser + `="` + PlainPassword + `";`,
		listener + "scram-sha-256.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
		listener + "scram-sha-512.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
	}
}
