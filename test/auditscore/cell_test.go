package auditscore

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/auditscore/witness"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

const (
	topic          = "orders"
	clientID       = "app"
	subjectGroup   = "billing"  // the group that goes through the situation
	neighbourGroup = "shipping" // a calm group with the same client id

	handlingTime  = 20 * time.Millisecond // so that a client has prefetched records when it is disturbed
	checkInterval = 100 * time.Millisecond
	writeInterval = 1500 * time.Millisecond // longer than any client here waits to commit
)

type record = witness.Record

// cell is one broker, and the services that read from it. Only the test's own goroutine writes
// records and starts or stops instances.
type cell struct {
	t      *testing.T
	client client
	server *weirproc.Server
	broker *fixture.Broker
	writer *kgo.Client
	began  time.Time
	// prefix keeps the names of its topic and its groups apart from those of other cells, where they share a Kafka.
	prefix string

	wantsCompany bool
	ends         []int64 // by partition
	instances    []*instance
	history      map[record]bool     // written before the group's first join, and not owed to it
	lossCause    func(record) string // nil if the situation loses nothing

	mutex sync.Mutex
	trap  *trap
	log   strings.Builder
}

// trap catches the service's handler when it is first handed a record.
type trap struct {
	record record
	caught *instance // set before sprung is closed
	sprung chan struct{}
	answer chan string
}

func newCell(t *testing.T, client client, partitions int32, company bool) *cell {
	c := &cell{t: t, client: client, wantsCompany: company, ends: make([]int64, partitions), history: map[record]bool{}}
	const shortSessions, shortModernSessions = "group.min.session.timeout.ms=1000", "group.consumer.min.session.timeout.ms=1000"
	if fixture.ThroughProxy() {
		c.prefix = fixture.Name("cell") + "-"
		c.server = fixture.NewProxy(t, fixture.Kafka(t, shortSessions, shortModernSessions)).Server
	} else {
		c.server = weirproc.Start(t, "--memory", "--http", "127.0.0.1:0", "--enable-faults",
			"--set", "offsets.topic.num.partitions=1", "--set", shortSessions, "--set", shortModernSessions)
	}
	c.broker, c.began = fixture.Attach(t, c.server.Addr()), time.Now()
	_, err := c.broker.Admin.CreateTopic(fixture.Context(t), partitions, -1, nil, c.named(topic))
	fixture.Must(t, err)
	c.broker.AwaitPartitions(c.named(topic), int(partitions))
	c.writer = c.newWriter()
	return c
}

// named is what the broker calls the cell's topic, or one of its groups.
func (c *cell) named(name string) string { return c.prefix + name }

// newWriter makes a producer that does not compress, since not every client has every codec.
func (c *cell) newWriter() *kgo.Client {
	return c.broker.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
}

func (c *cell) logf(format string, arguments ...any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	fmt.Fprintf(&c.log, "%7.3f %s\n", time.Since(c.began).Seconds(), fmt.Sprintf(format, arguments...))
}

// startCompany starts the others with the same client id, at the same moment as the first instance:
// another group on the same library, and a reader that has no group.
func (c *cell) startCompany(metadataAge time.Duration) {
	if !c.wantsCompany {
		return
	}
	c.wantsCompany = false
	c.start(options{group: neighbourGroup, metadataAge: metadataAge})
	relay := witness.Start(c.t, c.server.Addr(), func(format string, arguments ...any) {
		c.logf("%-10s %s", "no-group", fmt.Sprintf(format, arguments...))
	})
	reader := fixture.Attach(c.t, relay.Addr()).Client(kgo.ClientID(clientID), kgo.ConsumeTopics(c.named(topic)))
	go func(ctx context.Context) {
		for ctx.Err() == nil {
			reader.PollFetches(ctx)
		}
	}(c.t.Context())
}

func (c *cell) instancesOf(group string) []*instance {
	var members []*instance
	for _, i := range c.instances {
		if i.options.group == group {
			members = append(members, i)
		}
	}
	return members
}

// handle is the body of every service's handler, and returns what the service is to do next.
func (c *cell) handle(i *instance, r record) string {
	if i.options.group != subjectGroup {
		return "ok"
	}
	c.mutex.Lock()
	trap := c.trap
	if trap == nil || trap.record != r {
		c.mutex.Unlock()
		time.Sleep(handlingTime)
		return "ok"
	}
	c.trap = nil
	c.mutex.Unlock()
	trap.caught = i
	close(trap.sprung)
	select {
	case answer := <-trap.answer:
		i.logf("goes on with %s", answer)
		return answer
	case <-c.t.Context().Done():
		return "ok"
	}
}

// catchMidBatch writes a backlog, and returns once a handler is held in the middle of it.
func (c *cell) catchMidBatch() *trap {
	const backlog, depth = 20, 7
	trap := &trap{record: record{Partition: 0, Offset: c.ends[0] + depth}, sprung: make(chan struct{}), answer: make(chan string, 1)}
	c.mutex.Lock()
	c.trap = trap
	c.mutex.Unlock()
	c.write(backlog)
	c.await("the handler has "+trap.record.String(), func() bool { return isClosed(trap.sprung) })
	return trap
}

// write appends count records to each partition, and returns them.
func (c *cell) write(count int) []record {
	var written []record
	var records []*kgo.Record
	for partition := range c.ends {
		for range count {
			written = append(written, record{Partition: int32(partition), Offset: c.ends[partition]})
			records = append(records, &kgo.Record{Topic: c.named(topic), Partition: int32(partition), Value: []byte("order")})
			c.ends[partition]++
		}
	}
	c.logf("writing, so that the ends are %v", c.ends)
	fixture.Must(c.t, c.writer.ProduceSync(fixture.Context(c.t), records...).FirstErr())
	return written
}

// writeHistory writes records that a new group under `latest` is right to ignore.
func (c *cell) writeHistory() {
	for _, r := range c.write(3) {
		c.history[r] = true
	}
}

// await ends the cell unless the condition comes true.
func (c *cell) await(what string, condition func() bool) {
	c.t.Helper()
	deadline := time.Now().Add(*patience)
	for !condition() {
		if c.t.Failed() || time.Now().After(deadline) {
			c.t.Fatalf("the situation did not play out: gave up waiting until %s", what)
		}
		time.Sleep(checkInterval)
	}
}

// awaitUnderTraffic is await with one more record for each partition at every writeInterval.
func (c *cell) awaitUnderTraffic(what string, condition func() bool) {
	c.t.Helper()
	var written time.Time
	c.await(what, func() bool {
		if !written.IsZero() && condition() {
			return true
		}
		if time.Since(written) > writeInterval {
			c.write(1)
			written = time.Now()
		}
		return false
	})
}

// awaitUnderBacklog is await while the service has records waiting. It writes more only when they
// run low, so that a busy machine does not fall ever further behind.
func (c *cell) awaitUnderBacklog(what string, condition func() bool) {
	c.t.Helper()
	const refill = 6
	c.await(what, func() bool {
		if condition() {
			return true
		}
		for partition, end := range c.ends {
			oldest := record{Partition: int32(partition), Offset: end - refill}
			if end > 0 && !c.wasHanded(subjectGroup, oldest) {
				return false
			}
		}
		c.write(refill)
		return false
	})
}

// catchUp writes until the group has committed, in every partition, a record that was written
// after the call. Every earlier record has then been handed over or passed for good.
func (c *cell) catchUp(group string) {
	c.t.Helper()
	before := slices.Clone(c.ends)
	c.awaitUnderTraffic(group+" has caught up", func() bool {
		committed := map[int32]int64{}
		for _, commit := range c.commitsOf(group) {
			committed[commit.Partition] = commit.Offset
		}
		for partition, end := range before {
			last := record{Partition: int32(partition), Offset: committed[int32(partition)] - 1}
			if last.Offset < end || !c.wasHanded(group, last) {
				return false
			}
		}
		return true
	})
}

func (c *cell) wasHanded(group string, r record) bool {
	for _, i := range c.instancesOf(group) {
		if i.wasHanded(r) {
			return true
		}
	}
	return false
}

// members lists the ids of those in the cell's own group, as the broker sees it.
func (c *cell) members() (ids []string) {
	ctx, group := fixture.Context(c.t), c.named(subjectGroup)
	if c.client.protocol == "consumer" {
		groups, err := c.broker.Admin.DescribeConsumerGroups(ctx, group)
		fixture.Must(c.t, err)
		for _, member := range groups[group].Members {
			ids = append(ids, member.MemberID)
		}
		return ids
	}
	groups, err := c.broker.Admin.DescribeGroups(ctx, group)
	fixture.Must(c.t, err)
	for _, member := range groups[group].Members {
		ids = append(ids, member.MemberID)
	}
	return ids
}

// shortenSession sets the session timeout of KIP-848, which is the broker's to choose.
func (c *cell) shortenSession() {
	c.broker.ConfigureGroup(c.named(subjectGroup), fmt.Sprint("consumer.session.timeout.ms=", shortSession.Milliseconds()))
}

// evict uses Weir's action. Behind a proxy it does what Kafka's admin client does to remove members.
func (c *cell) evict() {
	c.logf("evicting the members of %s", subjectGroup)
	if !fixture.ThroughProxy() {
		c.call(http.MethodPost, "faults/actions", fmt.Sprintf(`{"action": "evict-member", "group": %q}`, subjectGroup))
		return
	}
	request := kmsg.LeaveGroupRequest{Group: c.named(subjectGroup)}
	for _, id := range c.members() {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: id})
	}
	response, err := request.RequestWith(fixture.Context(c.t), c.broker.Client())
	fixture.Must(c.t, err)
	fixture.Must(c.t, kerr.ErrorForCode(response.ErrorCode))
	for _, member := range response.Members {
		fixture.Must(c.t, kerr.ErrorForCode(member.ErrorCode))
	}
}

func (c *cell) addPartition() {
	c.logf("adding a partition")
	responses, err := c.broker.Admin.CreatePartitions(fixture.Context(c.t), 1, c.named(topic))
	fixture.Must(c.t, err)
	fixture.Must(c.t, responses.Error())
	c.ends = append(c.ends, 0)
	c.broker.AwaitPartitions(c.named(topic), len(c.ends))
	c.writer = c.newWriter() // the old one would take seconds to learn of it
}

// deleteRecordsBelow moves the start of each partition.
func (c *cell) deleteRecordsBelow(starts []int64) {
	c.logf("deleting the records below %v", starts)
	offsets := kadm.Offsets{}
	for partition, start := range starts {
		offsets.AddOffset(c.named(topic), int32(partition), start, -1)
	}
	responses, err := c.broker.Admin.DeleteRecords(fixture.Context(c.t), offsets)
	fixture.Must(c.t, err)
	fixture.Must(c.t, responses.Error())
}

// call makes a request of the HTTP API, and returns the body of its answer.
func (c *cell) call(method, route, body string) []byte {
	url := "http://" + c.server.HTTPAddr() + "/api/v1/" + route
	request, err := http.NewRequestWithContext(fixture.Context(c.t), method, url, strings.NewReader(body))
	fixture.Must(c.t, err)
	response, err := http.DefaultClient.Do(request)
	fixture.Must(c.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	fixture.Must(c.t, err)
	if response.StatusCode != http.StatusOK {
		c.t.Fatalf("%s %s: %s: %s", method, route, response.Status, answer)
	}
	return answer
}

// commitsOf returns the commits that the broker accepted from a group, oldest first.
func (c *cell) commitsOf(group string) []witness.Commit {
	var commits []witness.Commit
	for _, i := range c.instancesOf(group) {
		commits = append(commits, i.relay.Commits()...)
	}
	slices.SortStableFunc(commits, func(a, b witness.Commit) int { return a.At.Compare(b.At) })
	return commits
}
