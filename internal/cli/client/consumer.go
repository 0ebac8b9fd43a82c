package client

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/base/isoduration"
	"github.com/weirmq/weir/internal/cli/props"
)

// Consumer is what Kafka's consumer properties ask for: options for Connect, and what the tool itself must do.
type Consumer struct {
	Options        []kgo.Opt
	MaxPollRecords int
	CreateTopics   bool
	ReadCommitted  bool
	Start          int64         // where to start without a commit: Earliest, Latest, a time in milliseconds, or NoStart
	CommitInterval time.Duration // 0 when nothing is to be committed
}

// NoStart is the Start of auto.offset.reset=none.
const NoStart = math.MinInt64

// ConsumerProperties reads the properties of a consumer. Those of a group member are read only if group is not empty.
func ConsumerProperties(properties *props.Set, group string) Consumer {
	consumer := fetchProperties(properties)
	consumer.Options = append(consumer.Options,
		kgo.FetchMaxPartitionBytes(int32(properties.Int("max.partition.fetch.bytes", 1<<20, 1, math.MaxInt32))))
	if !properties.Bool("check.crcs", true) {
		consumer.Options = append(consumer.Options, kgo.DisableFetchCRCValidation())
	}
	if properties.Choice("isolation.level", "read_uncommitted", "read_committed") == "read_committed" {
		consumer.ReadCommitted = true
		consumer.Options = append(consumer.Options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	consumer.Start = startOf(properties)
	consumer.Options = append(consumer.Options, kgo.ConsumeResetOffset(OffsetAt(consumer.Start)))
	if group == "" {
		return consumer
	}
	consumer.Options = append(consumer.Options, memberOptions(properties, group)...)
	if properties.Bool("enable.auto.commit", true) {
		consumer.CommitInterval = properties.Millis("auto.commit.interval.ms", 5*time.Second, time.Millisecond)
	}
	return consumer
}

// ShareConsumerProperties reads the properties of a member of a share group.
func ShareConsumerProperties(properties *props.Set, group string) Consumer {
	for _, key := range []string{"auto.offset.reset", "isolation.level"} {
		if properties.Has(key) {
			properties.Fail(key, "is a setting of the share group, not of its members; set it with "+
				"'weir configs --alter --group %s --add-config share.%s=%s'", group, key, properties.Peek(key))
		}
	}
	consumer := fetchProperties(properties)
	consumer.Options = append(consumer.Options,
		kgo.ShareGroup(group),
		kgo.ShareMaxRecords(int32(consumer.MaxPollRecords)),
		// A fetch ahead of the poll would lock records, and count a delivery of them, that may never be printed.
		kgo.MaxConcurrentFetches(0),
	)
	if properties.Choice("share.acquire.mode", "batch_optimized", "record_limit") == "record_limit" {
		consumer.Options = append(consumer.Options, kgo.ShareMaxRecordsStrict())
	}
	return consumer
}

func fetchProperties(properties *props.Set) Consumer {
	maxBytes := properties.Int("fetch.max.bytes", 50<<20, 1, 1<<29)
	return Consumer{
		MaxPollRecords: properties.Int("max.poll.records", 500, 1, math.MaxInt32),
		CreateTopics:   properties.Bool("allow.auto.create.topics", true),
		Options: []kgo.Opt{
			kgo.FetchMaxBytes(int32(maxBytes)),
			kgo.BrokerMaxReadBytes(int32(max(100<<20, 2*maxBytes))),
			kgo.FetchMinBytes(int32(properties.Int("fetch.min.bytes", 1, 0, math.MaxInt32))),
			kgo.FetchMaxWait(properties.Millis("fetch.max.wait.ms", 500*time.Millisecond, 10*time.Millisecond)),
			kgo.Rack(properties.Text("client.rack", "")),
		},
	}
}

func startOf(properties *props.Set) int64 {
	const key = "auto.offset.reset"
	if text, isDuration := strings.CutPrefix(properties.Text(key, ""), "by_duration:"); isDuration {
		start, err := TimeAgo(text)
		if err != nil {
			properties.Fail(key, "holds %q, which %v", text, err)
		}
		return start
	}
	return map[string]int64{"latest": Latest, "earliest": Earliest, "none": NoStart}[properties.Choice(key, "latest", "earliest", "none")]
}

// TimeAgo returns the time, in milliseconds, that lies an ISO 8601 duration before now.
func TimeAgo(text string) (int64, error) {
	age, ok := isoduration.Parse(text)
	if !ok {
		return 0, errors.New("is not a duration in days, hours, minutes and seconds; write it like PT15M or P1DT12H")
	}
	return max(0, time.Now().Add(-age).UnixMilli()), nil
}

// OffsetAt returns the client's form of a Consumer's Start.
func OffsetAt(start int64) kgo.Offset {
	switch start {
	case Earliest:
		return kgo.NewOffset().AtStart()
	case Latest:
		return kgo.NewOffset().AtEnd()
	case NoStart:
		return kgo.NoResetOffset()
	default:
		return kgo.NewOffset().AfterMilli(start)
	}
}

func memberOptions(properties *props.Set, group string) []kgo.Opt {
	options := []kgo.Opt{
		kgo.ConsumerGroup(group),
		kgo.RebalanceTimeout(properties.Millis("max.poll.interval.ms", 5*time.Minute, 100*time.Millisecond)),
	}
	if instance := properties.Text("group.instance.id", ""); instance != "" {
		options = append(options, kgo.InstanceID(instance))
	}
	if properties.Choice("group.protocol", "classic", "consumer") == "consumer" {
		// franz-go asks the broker for the assignor that is most like its own balancer.
		balancer := kgo.CooperativeStickyBalancer()
		if properties.Choice("group.remote.assignor", "uniform", "range") == "range" {
			balancer = kgo.RangeBalancer()
		}
		return append(options, kgo.ServerSideBalancer(), kgo.Balancers(balancer))
	}
	return append(options,
		kgo.Balancers(balancers(properties)...),
		kgo.SessionTimeout(properties.Millis("session.timeout.ms", 45*time.Second, 100*time.Millisecond)),
		kgo.HeartbeatInterval(properties.Millis("heartbeat.interval.ms", 3*time.Second, time.Millisecond)),
	)
}

func balancers(properties *props.Set) []kgo.GroupBalancer {
	const key = "partition.assignment.strategy"
	var chosen []kgo.GroupBalancer
	for class := range strings.SplitSeq(properties.Text(key, "RangeAssignor,CooperativeStickyAssignor"), ",") {
		switch ClassName(class) {
		case "RangeAssignor", "range":
			chosen = append(chosen, kgo.RangeBalancer())
		case "RoundRobinAssignor", "roundrobin":
			chosen = append(chosen, kgo.RoundRobinBalancer())
		case "StickyAssignor", "sticky":
			chosen = append(chosen, kgo.StickyBalancer())
		case "CooperativeStickyAssignor", "cooperative-sticky":
			chosen = append(chosen, kgo.CooperativeStickyBalancer())
		default:
			properties.Fail(key, "names %q; use RangeAssignor, RoundRobinAssignor, StickyAssignor or CooperativeStickyAssignor", class)
		}
	}
	return chosen
}

// ClassName returns the name of a Java class without its package or enclosing class.
func ClassName(class string) string {
	return strings.TrimSpace(class[strings.LastIndexAny(class, ".$")+1:])
}
