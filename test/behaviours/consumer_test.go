package behaviours

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
)

// The values of auto.offset.reset.
var (
	earliest = kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())
	latest   = kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())
	none     = kgo.ConsumeResetOffset(kgo.NewOffset().AtCommitted())
)

var noAutoCommit = kgo.DisableAutoCommit()

// mortal is for a consumer that will die: its group notices after Kafka's
// shortest session, which is still too long for a busy machine to end by accident.
var mortal = kgo.SessionTimeout(6 * time.Second)

// consumer is a group member that a test steps through its polls.
type consumer struct {
	*kgo.Client
	t     *testing.T
	proxy *proxy

	mutex     sync.Mutex
	positions fixture.Offsets            // from its latest Fetch of each partition
	held      map[kmsg.Key]chan struct{} // requests of these kinds wait for the channel
}

// consumer starts a member of the scenario's group.
func (s *scenario) consumer(options ...kgo.Opt) *consumer {
	s.t.Helper()
	c := s.idleConsumer()
	s.start(c, options...)
	return c
}

func (s *scenario) idleConsumer() *consumer {
	s.t.Helper()
	c := &consumer{t: s.t, positions: fixture.Offsets{}, held: map[kmsg.Key]chan struct{}{}}
	c.proxy = newProxy(s.t, c.observe)
	return c
}

func (s *scenario) start(c *consumer, options ...kgo.Opt) {
	s.t.Helper()
	c.Client = s.Client(append([]kgo.Opt{
		c.proxy.dialer(), kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic),
		kgo.HeartbeatInterval(200 * time.Millisecond), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.FetchMaxWait(500 * time.Millisecond),
	}, options...)...)
}

func (c *consumer) observe(request kmsg.Request) verdict {
	c.mutex.Lock()
	if fetch, ok := request.(*kmsg.FetchRequest); ok {
		for _, topic := range fetch.Topics {
			for _, partition := range topic.Partitions {
				c.positions[partition.Partition] = partition.FetchOffset
			}
		}
	}
	released := c.held[kmsg.Key(request.Key())]
	c.mutex.Unlock()
	if released != nil {
		select {
		case <-released:
		case <-c.proxy.ctx.Done():
		}
	}
	return verdict{}
}

// hold delays the consumer's requests of one kind, to put a race in a fixed order.
func (c *consumer) hold(key kmsg.Key) (release func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	released := make(chan struct{})
	c.held[key] = released
	return func() { close(released) }
}

// awaitPosition waits until the consumer has settled on an offset, and fetches from it.
func (c *consumer) awaitPosition(partition int32, want int64) {
	c.t.Helper()
	fixture.Eventually(c.t, func() error { return c.checkPosition(partition, want) })
}

func (c *consumer) checkPosition(partition int32, want int64) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if got, ok := c.positions[partition]; !ok || got != want {
		return fmt.Errorf("the consumer fetches at %v, want offset %d of partition %d", c.positions, want, partition)
	}
	return nil
}

// poll polls once, for at most limit records.
func (c *consumer) poll(limit int) []*kgo.Record {
	c.t.Helper()
	fetches := c.PollRecords(fixture.Context(c.t), limit)
	fixture.Must(c.t, fetches.Err())
	return fetches.Records()
}

// read polls until it has count records.
func (c *consumer) read(count int) (records []*kgo.Record) {
	c.t.Helper()
	for len(records) < count {
		records = append(records, c.poll(count-len(records))...)
	}
	return records
}

// expect checks the next records, each given as OFFSET:VALUE.
func (c *consumer) expect(want ...string) {
	c.t.Helper()
	var got []string
	for _, record := range c.read(len(want)) {
		got = append(got, fmt.Sprintf("%d:%s", record.Offset, record.Value))
	}
	expectEqual(c.t, "records", got, want)
}

// commit commits all that was polled.
func (c *consumer) commit() {
	c.t.Helper()
	fixture.Must(c.t, c.CommitUncommittedOffsets(fixture.Context(c.t)))
}

// die is a crash as the broker sees one: no last commit, and no LeaveGroup.
func (c *consumer) die() { c.proxy.cut() }
