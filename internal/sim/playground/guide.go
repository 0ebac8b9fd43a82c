package playground

import (
	"cmp"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/sim/trace"
)

// Explanation says what a setting does. Choices are values worth trying, where they are few.
type Explanation struct {
	Text    string   `json:"text"`
	Choices []string `json:"choices,omitempty"`
}

// Link leads to further reading.
type Link struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

func explain(setting trace.Setting) Explanation {
	e := Explanation{Text: clientProperty(setting.Name), Choices: setting.Choices}
	for _, scope := range []config.Scope{config.Topic, config.Group, config.Broker} {
		if d := config.Lookup(scope, setting.Name); d != nil {
			e.Text = cmp.Or(e.Text, d.Doc)
			if d.Default == "true" || d.Default == "false" {
				e.Choices = []string{"true", "false"}
			}
		}
	}
	if choices := map[string][]string{
		"auto.offset.reset":             {"earliest", "latest", "none"},
		"share.auto.offset.reset":       {"earliest", "latest"},
		"partition.assignment.strategy": {"range", "roundrobin", "cooperative-sticky"},
		"cleanup.policy":                {"delete", "compact", "compact,delete"},
		"weir.share.batch.boundary":     {"extend", "stop"},
	}[setting.Name]; choices != nil {
		e.Choices = choices
	}
	return e
}

// clientProperty explains a client's property. The table of settings explains the broker's.
func clientProperty(name string) string {
	return map[string]string{
		"acks":                                  "What a producer waits for. With `0` it waits for nothing, and never learns of a loss; with `1` for the leader; with `all` for every replica in sync.",
		"auto.commit.interval.ms":               "The least time between automatic commits. Work done since the last one is done again after a crash.",
		"auto.offset.reset":                     "Where a consumer starts if its group has no commit, or one that is no longer in the log. `none` makes that an error.",
		"delivery.timeout.ms":                   "How long a producer keeps trying a record before it reports a failure.",
		"enable.auto.commit":                    "Whether `poll` commits what earlier polls returned, processed or not.",
		"enable.idempotence":                    "Whether a producer numbers its batches, so that the broker stores a retry once and in order.",
		"group.instance.id":                     "A name that outlasts a restart. A member that returns under it within the session gets its partitions back with no rebalance.",
		"group.protocol":                        "With `classic` the members rebalance together, and one of them assigns. With `consumer` (KIP-848) the broker assigns, through heartbeats.",
		"heartbeat.interval.ms":                 "How often a classic member reports that it is alive, and so how soon it hears of a rebalance.",
		"isolation.level":                       "With `read_committed` a consumer stops at the last stable offset and skips aborted records. With `read_uncommitted` it gets them all.",
		"linger.ms":                             "How long a producer waits for more records to put in a batch.",
		"max.in.flight.requests.per.connection": "How many writes may await an answer at once. Without idempotence, more than one lets a retry change the order.",
		"max.poll.interval.ms":                  "The longest time between polls before a consumer leaves its group.",
		"max.poll.records":                      "The most records that one poll returns. For a share consumer in `batch_optimized` mode it is only a target.",
		"client.rack":                           "The rack that a consumer is in. A cluster with racks can have a follower there serve it.",
		"metadata.max.age.ms":                   "How long a client may go without asking for a topic's partitions again.",
		"partition.assignment.strategy":         "How a classic group divides partitions. Under `range` and `roundrobin` every member first gives up all it has; under `cooperative-sticky` only what moves.",
		"partitioner.ignore.keys":               "Whether a producer chooses partitions without regard to keys, giving up their order.",
		"request.timeout.ms":                    "How long a client waits for a response before it closes the connection and tries again.",
		"retries":                               "How often a producer sends a failed batch again, within `delivery.timeout.ms`.",
		"session.timeout.ms":                    "How long a classic group waits for a silent member before it hands out its partitions.",
		"share.acknowledgement.mode":            "With `implicit` each poll accepts the records of the one before. With `explicit` the application accepts, releases or rejects each.",
		"share.acquire.mode":                    "With `batch_optimized` the broker hands out whole batches. With `record_limit` it never exceeds `max.poll.records`.",
		"transaction.timeout.ms":                "How long a transaction may stay open before the broker aborts it.",
		"transactional.id":                      "A producer's name across restarts. Taking it aborts the last holder's open transaction, and fences that producer.",
		"weir.transaction.version":              "Only in the simulator: `1` plays a client from before KIP-890, which adds each partition to a transaction with a request of its own.",
	}[name]
}

func reading(subject string) []Link {
	const docs, wiki = "https://github.com/weirmq/weir/blob/main/docs/", "https://cwiki.apache.org/confluence/x/"
	groups, transactions := Link{"Consumer groups in Weir", docs + "groups.md"}, Link{"Transactions in Weir", docs + "transactions.md"}
	audit := Link{"Finding skipped and repeated records on a live broker", docs + "audit.md"}
	return append(map[string][]Link{
		"basics": {groups, {"Retention and compaction in Weir", docs + "storage.md#retention-and-compaction"}},
		"rebalancing": {
			groups, {"KIP-429: cooperative rebalancing", wiki + "vAclBg"},
			{"KIP-345: static membership", wiki + "kRg0BQ"}, {"KIP-848: the consumer protocol", wiki + "HhD1D"},
		},
		"commits":      {{"Committed offsets in Weir", docs + "groups.md#committed-offsets"}, audit},
		"offset reset": {{"Where a group starts", docs + "groups.md#where-a-group-starts"}, audit, {"KIP-1106: resetting by duration", wiki + "NIyMEw"}},
		"share groups": {{"Share groups in Weir", docs + "share-groups.md"}, {"KIP-932: queues for Kafka", wiki + "4hA0Dw"}},
		"replication":  {{"Clusters in Weir", docs + "cluster.md"}, {"The Raft consensus algorithm", "https://raft.github.io/"}},
		"idempotence":  {transactions, {"Dropping requests and responses on a live broker", docs + "faults.md"}},
		"transactions": {transactions, {"KIP-447: exactly once with consumer groups", wiki + "vhYlBg"}, {"KIP-890: the second transaction protocol", wiki + "B40ODg"}},
	}[subject], Link{"Writing a scenario of your own", docs + "simulator.md"})
}
