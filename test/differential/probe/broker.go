package probe

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Range is the versions of an API from Min to Max, both included.
type Range struct{ Min, Max int16 }

// Versions are the APIs that a broker advertises.
type Versions map[kmsg.Key]Range

func (v Versions) shared(other Versions) Versions {
	shared := Versions{}
	for key, ours := range v {
		if theirs, ok := other[key]; ok {
			shared[key] = Range{max(ours.Min, theirs.Min), min(ours.Max, theirs.Max)}
		}
	}
	return shared
}

// Broker is a running broker that scripts can be played against.
type Broker struct {
	Address string
	// SASLAddress is that of its SASL_PLAINTEXT listener, if it has one.
	SASLAddress string
	Versions    Versions
	Restart     func() error // needed only by scripts that restart it

	// Kafka checks transactional writes that arrive together in one batch, and picks
	// all their error codes by the first one's version. So plays take turns.
	transactionalWrite sync.Mutex

	// The fields below are for a broker that answers a change of metadata before
	// it acts on it; see AllowLag.
	barrierTopic string
	barrierMutex sync.Mutex
	barrierCount atomic.Int64
}

// Open asks a broker what it serves, and waits until its coordinators answer.
func Open(address string) (*Broker, error) {
	broker := &Broker{Address: address, Versions: Versions{kmsg.ApiVersions: {}}}
	return broker, broker.prepare(func(s *Session) {
		for _, api := range s.Ask(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
			broker.Versions[kmsg.Key(api.ApiKey)] = Range{api.MinVersion, api.MaxVersion}
		}
		broker.SASLAddress = s.findSASLListener()
		s.awaitCoordinators()
	})
}

// AllowLag makes plays wait, after each change of metadata, until the broker has
// acted on it. Kafka needs that. Weir promises to be done when it answers, and
// is held to its promise by not calling this.
func (b *Broker) AllowLag() error {
	return b.prepare(func(s *Session) {
		topic := kmsg.CreateTopicsRequestTopic{Topic: s.Name("barrier"), NumPartitions: 1, ReplicationFactor: 1}
		s.Must(&kmsg.CreateTopicsRequest{TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.CreateTopicsRequestTopic{topic}})
		b.barrierTopic = topic.Topic
	})
}

func (b *Broker) prepare(steps func(*Session)) error {
	if err := NewStage(b).Play(Script{Run: steps}, b).Failure; err != nil {
		return fmt.Errorf("preparing the broker at %s: %w", b.Address, err)
	}
	return nil
}
