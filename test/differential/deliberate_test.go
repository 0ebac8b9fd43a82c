package differential

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirmq/weir/test/differential/probe"
)

// deliberate is a difference from Kafka that Weir means to keep. This list is the
// only one: the table in docs/compatibility.md is made from it.
type deliberate struct {
	topic, kafka, weir string

	// matches is tried on "script (case) API vN path: Kafka's value -> Weir's value".
	matches *regexp.Regexp
}

func (d *deliberate) shownOnlyBy(script any) bool {
	return strings.HasPrefix(d.matches.String(), "^"+nameOf(script))
}

func excuseFor(script string, difference probe.Difference) *deliberate {
	step := difference.Step
	line := fmt.Sprintf("%s (%s) %s %s: %s -> %s", script, step.Case, step.Call, difference.Path, difference.Reference, difference.Candidate)
	for _, listed := range deliberateDifferences {
		if listed.matches.MatchString(line) {
			return listed
		}
	}
	return nil
}

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

var deliberateDifferences = slices.Concat(generalDifferences, dataDifferences, adminDifferences, groupDifferences, transactionDifferences, shareDifferences, aclDifferences, saslDifferences, clusterDifferences)

var generalDifferences = []*deliberate{
	{
		"Error messages", "often null or empty beside an error code", "names the cause, always in its own words",
		anyOf(`ErrorMessage: (null|"") -> <text>`),
	},
	{
		"APIs and features", "also serves streams groups, the controller's APIs and the others that the table above lacks, " +
			"and one more version of TxnOffsetCommit, DescribeLogDirs and DeleteGroups",
		"advertises only what it serves",
		anyOf(`ApiVersions v\d+ (ApiKeys|\w+Features)\[.* -> absent`, `ApiVersions v3 SupportedFeatures: absent -> null`,
			`ApiKeys\[(28|35|42)\]\.MaxVersion`),
	},
	{
		"Input that Kafka does not expect, such as records that do not decompress or an unknown config operation",
		"UNKNOWN_SERVER_ERROR", "INVALID_RECORD or INVALID_REQUEST",
		anyOf(`ErrorCode: UNKNOWN_SERVER_ERROR -> INVALID_(RECORD|REQUEST)`),
	},
}

var dataDifferences = []*deliberate{
	{
		"Records whose offsets within their batch are out of order", "stores an uncompressed batch, though consumers then skip records",
		"INVALID_RECORD",
		anyOf(`^spoiltBytes \(offsets out of order`),
	},
	{
		"A Fetch with an unknown isolation level, or a negative limit for a partition", "UNKNOWN_SERVER_ERROR",
		"reads as `read_uncommitted`, or with a limit of zero",
		anyOf(`^fetchBounds \(an unknown isolation level\)`, `^fetchByteLimits \(.* -1 for a partition\)`),
	},
	{
		"A Fetch limit that falls inside a batch", "sends the batch's first bytes, which clients throw away", "sends whole batches only",
		anyOf(`Fetch v\d+ \S.*PartialBatch: \d+ bytes -> absent`),
	},
	{
		"A fetch session whose topic is deleted", "UNKNOWN_TOPIC_OR_PARTITION, and INCONSISTENT_TOPIC_ID once the name is used again",
		"UNKNOWN_TOPIC_ID, as outside a session",
		anyOf(`^fetchSessionTopics \(the topic is deleted.*(-> UNKNOWN_TOPIC_ID|AbortedTransactions: null -> \[\])`),
	},
	{
		"ListOffsets by time, after DeleteRecords into the middle of a segment",
		"may give a deleted record as the one with the largest timestamp, or find nothing though a later segment has a match",
		"searches all the records that are left, and only those",
		anyOf(`^offsetsByTime \(the log starts at 15\).* -> -1$`, `^offsetsByTime \(a segment's only match is deleted\).*: -1 -> `),
	},
}

var adminDifferences = []*deliberate{
	{
		"The Metadata request that creates a topic", "UNKNOWN_TOPIC_OR_PARTITION; the client asks again", "describes the new topic",
		anyOf(`^autoCreation \(the first reply\)`),
	},
	{
		"Which settings are described", "all of Kafka's",
		"those in [configuration.md](configuration.md), with Weir's own `weir.*`; none for streams groups",
		anyOf(`^configTables \(broker\).* -> absent$`, `Configs\[streams\..* -> absent$`, `Configs\[weir\..*: absent -> `),
	},
	{
		"A topic is deleted and made again, and the broker restarts", "describes the new topic with the old one's configs",
		"nothing of the old topic comes back",
		anyOf(`^restart \(keptDeletions, after\) DescribeConfigs.*("-1" -> "604800000"|-> DEFAULT_CONFIG)`),
	},
	{
		"An append to a config that is not a list, for an illegal topic name", "INVALID_CONFIG", "INVALID_TOPIC_EXCEPTION",
		anyOf(`IncrementalAlterConfigs .*bad name\]\.ErrorCode: INVALID_CONFIG -> INVALID_TOPIC_EXCEPTION`),
	},
	{
		"A dynamic broker setting with an unknown name", "stored", "INVALID_REQUEST",
		anyOf(`^brokerConfigs \(no.such.config`),
	},
	{
		"How some settings are described", "`min.insync.replicas` has a dynamic default, set for eligible leader replicas; " +
			"`log.flush.interval.ms` is null; `listener.security.protocol.map` is a string",
		"a plain default; the largest number; a list",
		anyOf(`Configs\[min.insync.replicas\]\.(Source|ConfigSynonyms)`,
			`Configs\[log.flush.interval.ms\]\.Value`, `Configs\[listener.security.protocol.map\]`),
	},
	{
		"Default limits", "none on `group.max.size`, `group.consumer.max.size` or `queued.max.request.bytes`", "10,000 members, and 256 MiB",
		anyOf(`Configs\[(group.(consumer.)?max.size|queued.max.request.bytes)\]\.Value`),
	},
}

var groupDifferences = []*deliberate{
	{
		"Default group timers", "a first classic rebalance waits 3 s, assignments are batched for 1 s, and members heartbeat every 5 s",
		"no waits, and a heartbeat every 400 ms (500 ms in share groups), so that a new member has its partitions within a second",
		anyOf(`HeartbeatIntervalMillis: 5000 -> [45]00$`, `^configTables .*Configs\[\S*(heartbeat|assignment).interval.ms\]\.\S*Value`),
	},
	{
		"DescribeGroups after a static member restarts", "the client id of the process that was replaced", "that of the new process",
		anyOf(`^staticRestartBeforeSync .*ClientID: "b" -> "restarted"`),
	},
}

var transactionDifferences = []*deliberate{
	{
		"A producer repeats a batch after a restart", "recognises only its last batch; earlier ones get OUT_OF_ORDER_SEQUENCE_NUMBER",
		"recognises the last five, as before the restart",
		anyOf(`^restart \(keptSequences, after\) Produce.*(OUT_OF_ORDER_SEQUENCE_NUMBER -> 0|BaseOffset: -1 -> [0-3]|LogAppendTime: -1 ->|ErrorMessage: <text> -> null)`),
	},
	{
		"InitProducerId over an open transaction at epoch 32766", "a new producer id, at epoch 1", "a new producer id, at epoch 0",
		anyOf(`^epochExhaustion .*ProducerEpoch: 1 -> 0$`),
	},
	{
		"DeleteRecords past the start of an open transaction", "the last stable offset can stay below the log start",
		"it is never below the log start",
		anyOf(`^transactionVisibility \(records deleted under an open transaction\).*Offset: 8 -> 9`),
	},
}

var shareDifferences = []*deliberate{
	{
		"A share group's stored start offset", "-1 until the first acknowledgement, and then one write behind; " +
			"so under `latest` a restart can skip records",
		"stored as soon as it is resolved, and always current",
		anyOf(`DescribeShareGroupOffsets v\d+ .*(StartOffset: -?\d+ -> \d+|Lag: -1 -> \d+)$`),
	},
	{
		"ShareFetch after DeleteRecords into the middle of a batch", "delivers the whole batch, deleted records too",
		"delivers from the log start",
		anyOf(`^shareAfterDeleteRecords .*AcquiredRecords\[0\]\.FirstOffset: 4 -> 5`),
	},
}
