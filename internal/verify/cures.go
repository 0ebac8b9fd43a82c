package verify

import "strings"

// The clients that have cures of their own. Spring is Java on the wire.
const (
	java        = "java"
	streams     = "kafka-streams"
	librdkafka  = "librdkafka"
	franzGo     = "franz-go"
	sarama      = "sarama"
	kafkaJS     = "kafkajs"
	aiokafka    = "aiokafka"
	kafkaPython = "kafka-python"
)

// streamsMark is in the ids of the consumers and producers of Kafka Streams.
const streamsMark = "-streamthread-"

// recogniseClient goes by the software that ApiVersions names, or else by a default client id. It may return "".
func recogniseClient(software, clientID string) string {
	if strings.Contains(clientID, streamsMark) {
		return streams
	}
	for _, known := range []struct{ mark, client string }{
		{"apache-kafka-java", java}, {"rdkafka", librdkafka}, {"confluent-kafka", librdkafka}, {"kgo", franzGo},
		{"sarama", sarama}, {"kafkajs", kafkaJS}, {"aiokafka", aiokafka}, {"kafka-python", kafkaPython},
	} {
		if strings.Contains(software, known.mark) || software == "" && strings.HasPrefix(clientID, known.mark) {
			return known.client
		}
	}
	return ""
}

// lesson is what a cause teaches.
type lesson struct {
	// reason is the usual mistake behind a failure.
	reason string
	// cure holds for any client, and byClient adds to it.
	cure     string
	byClient map[string]string
	scenario string
}

func cureFor(cause Cause, client string) string {
	l := lessons[cause]
	return strings.TrimSpace(l.cure + " " + l.byClient[client])
}

const shareResetCure = "Set share.auto.offset.reset=earliest on the group, before it first reads. It is a setting of the group, not of the client."

const (
	recoveryCure = "The application worked until the disturbance, and did not recover from it. See its output for an error " +
		"that it neither handles nor exits on. Raise --timeout if it is only slow."
	rebootstrapCure = "librdkafka can hang in a transaction when it loses its only broker and starts over from the bootstrap address; " +
		"metadata.recovery.strategy=none avoids that."
)

var commitAfterWork = map[string]string{
	java:        "In Java, set enable.auto.commit=false and call commitSync after the work. In Spring, finish the work within the listener, or acknowledge after it.",
	librdkafka:  "With librdkafka, set enable.auto.offset.store=false and store each offset after its work, or set enable.auto.commit=false and commit then.",
	franzGo:     "With franz-go, use kgo.AutoCommitMarks and call MarkCommitRecords after the work, or kgo.DisableAutoCommit and CommitRecords.",
	sarama:      "With sarama, call MarkMessage after the work.",
	kafkaJS:     "With KafkaJS, await the work within eachMessage, or call resolveOffset after it.",
	aiokafka:    "With aiokafka, set enable_auto_commit=False and await commit after the work.",
	kafkaPython: "With kafka-python, set enable_auto_commit=False and call commit after the work.",
}

var lessons = map[Cause]lesson{
	ResetToLatest: {
		reason: "A group with no commit in a partition starts at its end under the policy latest, and skips whatever was written before.",
		cure:   "Start at the earliest offset when there is no commit.",
		byClient: map[string]string{
			java:        "In Java, set auto.offset.reset=earliest; in Spring Boot, spring.kafka.consumer.auto-offset-reset=earliest.",
			streams:     "In Kafka Streams, leave auto.offset.reset at earliest.",
			librdkafka:  "With librdkafka, set auto.offset.reset=earliest.",
			franzGo:     "With franz-go, leave ConsumeResetOffset and ConsumeStartOffset at the start.",
			sarama:      "With sarama, set Consumer.Offsets.Initial to OffsetOldest.",
			kafkaJS:     "With KafkaJS, subscribe with fromBeginning: true.",
			aiokafka:    `With aiokafka, set auto_offset_reset="earliest".`,
			kafkaPython: `With kafka-python, set auto_offset_reset="earliest".`,
		},
		scenario: "offset-reset-latest",
	},
	Skipped: {
		reason:   "The application seeks or commits past records that it has not read.",
		cure:     "Resume from the group's commit, and commit only the offset after the last record that was processed.",
		scenario: "seek-replay",
	},
	CommitBeforeProcessing: {
		reason: "The application commits a record before it has processed it, so nobody is served that record again.",
		cure:   "Move the commit after the work, so that a record is committed only once its effect is stored.",
		byClient: map[string]string{
			java:   "In Spring, finish the work within the listener, or acknowledge after it.",
			sarama: commitAfterWork[sarama], kafkaJS: commitAfterWork[kafkaJS],
		},
		scenario: "manual-commit",
	},
	CommitAheadOfWorkers: {
		reason: "Offsets are committed in the background, as auto commit does, while the records still wait for a worker.",
		cure:   "Commit, in each partition, only up to the first record that is not done.", byClient: commitAfterWork, scenario: "auto-commit-async-loss",
	},
	StoredOffsets: {
		reason: "librdkafka stores a record's offset as it hands the record over, and its background thread commits that while the work is still going on.",
		cure:   "Store an offset only after its record's effect.", byClient: commitAfterWork, scenario: "auto-commit-async-loss",
	},
	SwallowedError: {
		reason: "The handler most likely failed or dropped the record, and the application committed it all the same.",
		cure:   "Retry a record that fails, or stop without committing it, or write it to a dead-letter topic and name that with --effects-topic.",
		byClient: map[string]string{
			java: "Spring's DefaultErrorHandler logs a record and skips it after ten tries, unless it has a DeadLetterPublishingRecoverer.",
		},
		scenario: "dead-letter-topic",
	},
	AbortWithoutRewind: {
		reason: "Aborting a transaction discards its output, and does not move the consumer back. The next transaction then commits past the records.",
		cure:   "After an abort, seek every assigned partition back to its committed offset.",
		byClient: map[string]string{
			franzGo:    "With franz-go, a GroupTransactSession does that.",
			librdkafka: "librdkafka may abort without telling the broker, so a handler that swallows an error looks the same.",
		},
		scenario: "txn-abort-without-rewind",
	},
	AcknowledgeBeforeProcessing: {
		reason: "The application acknowledges a record before it has processed it, so nobody is served that record again.",
		cure:   "Accept a record only after its effect is stored.",
		byClient: map[string]string{
			java: "In Java, set share.acknowledgement.mode=explicit, as in the implicit mode each poll or commit accepts all that the last poll returned.",
		},
		scenario: "share-ack-modes",
	},
	Archived: {
		reason:   "A share group gives up on a record that is rejected, or that reaches its delivery limit.",
		cure:     "Give the group a dead-letter topic with errors.deadletterqueue.topic.name, and name that with --effects-topic.",
		scenario: "share-dead-letters",
	},
	NotIdempotent: {
		reason: "Kafka serves a record again whenever its commit was not stored, and the handler then repeats its effect.",
		cure: "Make the handler idempotent: store the record's id under a unique key, in the same database transaction as its effect. " +
			"For effects in Kafka, write them and the offsets in one transaction.",
		byClient: map[string]string{streams: "In Kafka Streams, set processing.guarantee=exactly_once_v2."},
		scenario: "auto-commit-crash",
	},
	OffsetsOutsideTransaction: {
		reason: "The output is written in a transaction and the offsets are committed apart from it, so one can be stored without the other.",
		cure:   "Switch auto commit off, and send the offsets within the transaction.",
		byClient: map[string]string{
			java:       "In Java, call sendOffsetsToTransaction with the consumer's groupMetadata.",
			librdkafka: "With librdkafka, call send_offsets_to_transaction.",
			franzGo:    "With franz-go, use a GroupTransactSession.",
			sarama:     "With sarama, call AddMessageToTxn.",
			kafkaJS:    "With KafkaJS, call sendOffsets on the transaction.",
			aiokafka:   "With aiokafka, call send_offsets_to_transaction.",
		},
		scenario: "txn-read-process-write",
	},
	ProducerWithoutIdempotence: {
		reason: "The producer sent a batch again when its answer was lost, and without idempotence the broker cannot tell that from a new one.",
		cure:   "Make the producer idempotent.",
		byClient: map[string]string{
			java:       "In Java, leave enable.idempotence at true and acks at all.",
			librdkafka: "With librdkafka, set enable.idempotence=true.",
			franzGo:    "With franz-go, remove kgo.DisableIdempotentWrite.",
			sarama:     "With sarama, set Producer.Idempotent.",
			kafkaJS:    "With KafkaJS, create the producer with idempotent: true.",
			aiokafka:   "With aiokafka, set enable_idempotence=True.",
		},
		scenario: "idempotent-retry",
	},
	RepeatedEffect: {
		reason:   "The record was served only once, so the application itself repeated the effect, or one effect takes several lines.",
		cure:     "Make the application's own retries idempotent, and check that the sources of effects give one line for each effect.",
		scenario: "idempotent-restart",
	},
	OutOfOrder: {
		reason:   "Records of one partition are processed side by side, or one that failed is put off while later ones go ahead.",
		cure:     "Give all records of a partition to one worker, and retry in place. Check too that --effects-cmd prints the effects in the order in which they happened.",
		scenario: "idempotent-ordering",
	},

	CannotStart: {cure: "Check the command after --. It is run as it is, with no shell, in the present directory."},
	SetupFailed: {cure: "See its output, and raise --timeout if it needs longer."},
	NeverConnected: {cure: "Each run has a broker on a new port. Pass {bootstrap} to the application, or have it read " +
		"KAFKA_BOOTSTRAP_SERVERS, and let it connect without TLS or SASL. Raise --timeout if it is slow to start."},
	NeverRead:         {cure: "Check that --topic, and --group if it is given, are those of the application. Create any other topic that it needs with --setup."},
	KeepsExiting:      {cure: "See its output. If it cannot parse the records, shape them with --value or --input. Tell instances apart with {instance}."},
	NeverCaughtUp:     {cure: "See its output. If it cannot parse the records, shape them with --value or --input. Raise --timeout if it is only slow."},
	EffectsUnreadable: {cure: "The effects are read after the application has stopped. Check the command or path, and that a command exits with status 0."},
	NoEffects: {cure: "Check that the effects hold each record's id as a whole word, and that the application can parse the records; " +
		"--value and --input shape them."},
	StaleEffects: {cure: "Keep the effects in {dir}, or clear them with --setup, and have --effects-cmd succeed while there are none. Choose ids that nothing else in them looks like."},
	TooMuchData:  {cure: "Check that the application does not write without end, as one does that reads its own output. If it is right, give it fewer --records."},
	DidNotStrike: {cure: "Leave this disturbance out with --disturb if it cannot apply, or raise --timeout if the application is only slow."},
}
