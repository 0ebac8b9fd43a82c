package clients

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/weirmq/weir/test/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// client drives one library or program.
type client interface {
	// produce returns once every record is acknowledged.
	produce(t *testing.T, job write)
	// consume runs a group member that passes each record, in the form of
	// deliveryLine, to deliver. Its stop function leaves the group cleanly.
	consume(t *testing.T, job read, deliver func(line string)) (stop func())
}

type write struct {
	address, topic  string
	pairs           []string // KEY:VALUE
	codec           string   // the client's default when empty
	transactionalID string   // no transaction when empty
}

// read is a member of a group, or with none a plain reader, which only franz-go and confluent-kafka offer.
type read struct{ address, topic, group string }

func deliveryLine(partition int32, offset int64, key, value []byte) string {
	return fmt.Sprintf("%d %d %s:%s", partition, offset, key, value)
}

func stockClients() map[string]client {
	return map[string]client{
		"franz-go":        franzGo{},
		"sarama":          saramaClient{},
		"kcat":            kcat{},
		"confluent-kafka": confluentKafka{},
		"kafkajs":         kafkaJS{},
	}
}

// forEach runs a test for each client, side by side, on a broker of its own.
func forEach(t *testing.T, clients map[string]client, test func(*testing.T, client, *fixture.Broker)) {
	t.Helper()
	for name, client := range clients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, client, fixture.New(t))
		})
	}
}

// member collects what one group member is given.
type member struct {
	stop func()

	mutex sync.Mutex
	lines []string
}

func (m *member) deliver(line string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.lines = append(m.lines, line)
}

func join(t *testing.T, client client, job read) *member {
	t.Helper()
	m := &member{}
	m.stop = sync.OnceFunc(client.consume(t, job, m.deliver))
	t.Cleanup(m.stop)
	return m
}

// take waits until the members have count records between them, and then
// removes and returns what each has.
func take(t *testing.T, count int, members ...*member) [][]string {
	t.Helper()
	taken := make([][]string, len(members))
	fixture.Eventually(t, func() error {
		for i, m := range members {
			m.mutex.Lock()
			taken[i], m.lines = append(taken[i], m.lines...), nil
			m.mutex.Unlock()
		}
		if got := len(slices.Concat(taken...)); got < count {
			return fmt.Errorf("%d records arrived, want %d", got, count)
		}
		return nil
	})
	return taken
}
