package meta

import (
	"encoding/base64"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
)

// The topics in which coordinators keep their state.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
	ShareStateTopic   = "__share_group_state"
)

// Topic is one topic. It never changes: a later image holds a new value with the same ID.
type Topic struct {
	Name       string
	ID         [16]byte
	Partitions int32
	Configs    config.Overrides
	// Placements has one for each partition in a cluster, and none on one node.
	Placements []Placement

	growth []growthStep // ascending; the last step's count is Partitions
}

// growthStep says that the topic reached a partition count during the node's start-th run.
type growthStep struct{ partitions, start int32 }

// WasAdded reports whether a partition came after the topic's creation.
func (t *Topic) WasAdded(index int32) bool { return index >= t.growth[0].partitions }

// IsInternal reports whether a topic of that name belongs to a coordinator.
func IsInternal(name string) bool {
	return name == OffsetsTopic || name == TransactionsTopic || name == ShareStateTopic
}

// MaxTopicNameBytes is Kafka's limit.
const MaxTopicNameBytes = 249

// CheckTopicName refuses, with INVALID_TOPIC_EXCEPTION, a name that no topic can have.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	switch {
	case name == "" || name == "." || name == "..":
		return errcode.New(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case strings.ContainsFunc(name, illegal):
		return errcode.New(kerr.InvalidTopicException, "topic name %.300q may hold only ASCII letters, digits, '.', '_' and '-'", name)
	case len(name) > MaxTopicNameBytes:
		return errcode.New(kerr.InvalidTopicException, "the topic name is %d characters long, and the limit is %d", len(name), MaxTopicNameBytes)
	}
	return nil
}

// foldName maps names that Kafka treats as colliding, for the sake of its metric names, to one.
func foldName(name string) string { return strings.ReplaceAll(name, ".", "_") }

// NewID returns an id for a topic or a cluster. Its text never begins with "-", which tools would read as a flag.
func NewID(h sched.Host) [16]byte {
	id := sched.NewID(h)
	id[0] &= 0x7f
	return id
}

// FormatID writes an id as Kafka's tools show it.
func FormatID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }
