package config

// AuditHistoryBytes bounds the history that traces are made from.
var AuditHistoryBytes = brokerSetting(longFrom(1<<20), Definition{
	Name: "weir.audit.history.bytes", Default: "67108864",
	Doc: "How much disk each node gives to the history that `weir trace` shows. The oldest part is dropped first. A trace reads all of it.",
})
