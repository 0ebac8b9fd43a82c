package config

// The settings of the transaction coordinator.
var (
	TransactionsTopicPartitions = brokerSetting(intFrom(1), Definition{
		Name: "transaction.state.log.num.partitions", Default: "50",
		Doc: "The partitions of `__transaction_state`, fixed when the topic is first needed.",
	})
	TransactionsTopicSegmentBytes = brokerSetting(intFrom(1<<20), Definition{
		Name: "transaction.state.log.segment.bytes", Default: "104857600",
		Doc: "The `segment.bytes` that `__transaction_state` is created with. Smaller segments are compacted sooner and load faster.",
	})
	TransactionMaxTimeout = brokerSetting(millis(intFrom(1)), Definition{
		Name: "transaction.max.timeout.ms", Default: "900000",
		Doc: "The longest `transaction.timeout.ms` that a producer may ask for.",
	})
	TransactionalIDExpiration = brokerSetting(millis(intFrom(1)), Definition{
		Name: "transactional.id.expiration.ms", Default: "604800000",
		Doc: "How long a transactional id with no open transaction is remembered after its last use.",
	})
	MaxTransactionalIDs = brokerSetting(intFrom(1), Definition{
		Name: "weir.max.transactional.ids.per.partition", Default: "100000", Dynamic: true,
		Doc: "The most transactional ids in one partition of `__transaction_state`. A further one is refused with POLICY_VIOLATION.",
	})
)
