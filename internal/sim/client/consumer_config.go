package client

import (
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/isoduration"
)

// readingConfig is what both kinds of consumer have.
type readingConfig struct {
	network                                      networkConfig
	group                                        string
	maxPollRecords                               int
	maxPollInterval, fetchWait, apiTimeout       time.Duration
	fetchMinBytes, fetchMaxBytes, partitionBytes int
}

func readReadingConfig(r *reader) readingConfig {
	c := readingConfig{
		group:           r.text("group.id", ""),
		maxPollRecords:  r.integer("max.poll.records", 500, 1),
		maxPollInterval: r.duration("max.poll.interval.ms", 300_000, 1),
		// Without any wait, an idle consumer would keep virtual time from moving.
		fetchWait:      max(r.duration("fetch.max.wait.ms", 500, 0), time.Millisecond),
		apiTimeout:     r.duration("default.api.timeout.ms", 60_000, 0),
		fetchMinBytes:  max(r.integer("fetch.min.bytes", 1, 0), 1),
		fetchMaxBytes:  r.integer("fetch.max.bytes", 50<<20, 0),
		partitionBytes: r.integer("max.partition.fetch.bytes", 1<<20, 0),
	}
	clientID := "consumer-" + c.group + "-1"
	if c.group == "" {
		clientID = "consumer-null-1"
	}
	c.network = readNetworkConfig(r, clientID)
	c.network.autoCreateTopics = r.boolean("allow.auto.create.topics", true)
	return c
}

type consumerConfig struct {
	readingConfig
	autoCommit         bool
	autoCommitInterval time.Duration
	reset              resetPolicy
	readCommitted      bool
	instanceID, rack   string

	classic                           bool
	sessionTimeout, heartbeatInterval time.Duration
	strategies                        []strategy
	remoteAssignor                    string
}

func readConsumerConfig(r *reader) consumerConfig {
	c := consumerConfig{
		readingConfig:      readReadingConfig(r),
		autoCommit:         r.boolean("enable.auto.commit", true),
		autoCommitInterval: max(r.duration("auto.commit.interval.ms", 5000, 0), time.Millisecond),
		reset:              readResetPolicy(r),
		readCommitted:      r.text("isolation.level", "read_uncommitted", "read_uncommitted", "read_committed") == "read_committed",
		instanceID:         r.text("group.instance.id", ""),
		rack:               r.text("client.rack", ""),
		classic:            r.text("group.protocol", "classic", "classic", "consumer") == "classic",
		sessionTimeout:     r.duration("session.timeout.ms", 45_000, 1),
		heartbeatInterval:  r.duration("heartbeat.interval.ms", 3000, 1),
		strategies:         readStrategies(r),
		remoteAssignor:     r.text("group.remote.assignor", ""),
	}
	if c.group == "" {
		if c.autoCommit && r.has("enable.auto.commit") {
			r.refuse("enable.auto.commit", "needs a group.id")
		}
		c.autoCommit = false
	}
	if c.classic && c.heartbeatInterval >= c.sessionTimeout {
		r.refuse("heartbeat.interval.ms", "must be below session.timeout.ms, which is %d", c.sessionTimeout.Milliseconds())
	}
	if c.classic && c.remoteAssignor != "" {
		r.refuse("group.remote.assignor", "needs group.protocol=consumer")
	}
	for _, name := range []string{"session.timeout.ms", "heartbeat.interval.ms", "partition.assignment.strategy"} {
		if !c.classic && r.has(name) {
			r.refuse(name, "cannot be set with group.protocol=consumer, where the broker decides it")
		}
	}
	return c
}

// resetPolicy is a value of auto.offset.reset.
type resetPolicy struct {
	none bool
	// timestamp is Latest or Earliest, or 0 to go back by age.
	timestamp int64
	age       time.Duration
}

func (p resetPolicy) timestampAt(now time.Time) int64 {
	if p.timestamp < 0 {
		return p.timestamp
	}
	return max(now.Add(-p.age).UnixMilli(), 0)
}

func readResetPolicy(r *reader) resetPolicy {
	value := r.text("auto.offset.reset", "latest")
	switch value {
	case "latest":
		return resetPolicy{timestamp: Latest}
	case "earliest":
		return resetPolicy{timestamp: Earliest}
	case "none":
		return resetPolicy{none: true}
	}
	text, byDuration := strings.CutPrefix(value, "by_duration:")
	age, ok := isoduration.Parse(text)
	if !byDuration || !ok {
		r.refuse("auto.offset.reset", "must be latest, earliest, none or the like of by_duration:PT1H, not %q", value)
		return resetPolicy{}
	}
	return resetPolicy{age: age}
}
