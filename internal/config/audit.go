package config

// The settings of the delivery audit.
var (
	AuditEnable = brokerSetting(boolean(), Definition{
		Name: "weir.audit.enable", Default: "true",
		Doc: "Whether the broker keeps track of the offsets that groups skip or are served again.",
	})
	AuditDuplicateWrites = topicSetting(boolean(), Definition{
		Name: "weir.audit.duplicate.writes", Broker: "weir.audit.duplicate.writes", Default: "false",
		Doc: "Whether each batch is hashed, so that the audit can report one that is written twice.",
	})
)
