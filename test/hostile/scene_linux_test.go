package hostile

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

const capBytes = 512_000_000

var patience = flag.Duration("patience", fixture.Patience, "how long one abuse may take")

// scene is a capped broker, its good client, and the connections of the bad ones.
type scene struct {
	t        *testing.T
	server   *weirproc.Server
	broker   *fixture.Broker
	deadline time.Time

	good       goodClient
	goodClosed atomic.Int64

	conns []net.Conn
}

// startCapped uses ulimit -d, which needs no privilege. It is stricter than a cgroup in that it
// counts memory that Go has given back, and laxer in that it leaves out the kernel's. It would
// also count 8 MB for the untouched stack of each thread.
func startCapped(t *testing.T, flags ...string) *scene {
	launcher := []string{"sh", "-c", fmt.Sprintf(`ulimit -d %d && ulimit -s 256 && exec "$@"`, capBytes/1024), "sh"}
	s := &scene{t: t, server: weirproc.StartThrough(t, launcher, append(flags, "--http", "127.0.0.1:0")...)}
	if known := s.metric("weir_memory_limit_bytes"); known != capBytes {
		t.Fatalf("the broker takes its memory to be %v bytes", known)
	}
	if s.metric("process_max_fds") < 12_000 {
		t.Skip("this needs a hard `ulimit -n` of 12,000")
	}
	s.broker = fixture.Attach(t, s.server.Addr())
	topic := s.broker.CreateTopic(1)
	var err error
	s.good.Client, err = kgo.NewClient(kgo.SeedBrokers(s.server.Addr()), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0),
		kgo.ConsumeTopics(topic), kgo.ConsumerGroup("good"), kgo.DisableAutoCommit(), kgo.WithHooks(s))
	fixture.Must(t, err)
	t.Cleanup(s.good.Close)
	fixture.Must(t, s.good.round(t.Context()))
	return s
}

// OnBrokerE2E counts the good client's requests that failed, which it would retry unseen.
func (s *scene) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, outcome kgo.BrokerE2E) {
	if outcome.Err() != nil {
		s.goodClosed.Add(1)
	}
}

// during has the good client go round while an abuse runs, and once more after it.
func (s *scene) during(name string, abuse func()) {
	began := time.Now()
	s.deadline = began.Add(*patience)
	ctx, cancel := context.WithDeadline(s.t.Context(), s.deadline)
	var over atomic.Bool
	var client sync.WaitGroup
	defer client.Wait()
	defer cancel()
	var rounds int
	var slowest time.Duration
	var err error
	client.Go(func() {
		for last := false; !last && err == nil; time.Sleep(20 * time.Millisecond) {
			last = over.Load()
			start := time.Now()
			err = s.good.round(ctx)
			rounds, slowest = rounds+1, max(slowest, time.Since(start))
		}
	})
	abuse()
	over.Store(true)
	if client.Wait(); err != nil || s.goodClosed.Load() > 0 {
		s.t.Fatalf("through %s, %d of the good client's requests failed: %v", name, s.goodClosed.Load(), err)
	}
	resident := s.statusBytes("VmHWM")
	s.t.Logf("%s: %.1f s, %d good rounds, the slowest in %v; so far at most %d MB resident, and %d MB mapped",
		name, time.Since(began).Seconds(), rounds, slowest.Round(time.Millisecond), resident/1e6, s.statusBytes("VmData")/1e6)
	if resident > capBytes {
		s.t.Errorf("%d bytes were resident", resident)
	}
}

func (s *scene) statusBytes(field string) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.server.ProcessID()))
	fixture.Must(s.t, err)
	kibibytes, err := strconv.ParseInt(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	fixture.Must(s.t, err)
	return kibibytes << 10
}

func (s *scene) dial() net.Conn {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.server.Addr())
	fixture.Must(s.t, err)
	fixture.Must(s.t, conn.SetDeadline(s.deadline))
	s.t.Cleanup(func() { conn.Close() })
	s.conns = append(s.conns, conn)
	return conn
}

// sendAside writes on a new connection, for as long as the broker takes to read it or hang up.
func (s *scene) sendAside(data []byte) {
	conn := s.dial()
	go func() { _, _ = conn.Write(data) }()
}

// closeAfter keeps the oldest connections, and waits until the broker has let most of the others go.
func (s *scene) closeAfter(kept int) {
	for _, conn := range s.conns[kept:] {
		conn.Close()
	}
	s.conns = s.conns[:kept]
	s.await("weir_connections", func(open float64) bool { return int(open) < kept+100 })
}

func (s *scene) metric(series string) float64 {
	response, err := http.Get("http://" + s.server.HTTPAddr() + "/metrics")
	fixture.Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	fixture.Must(s.t, err)
	found := regexp.MustCompile(`\n` + regexp.QuoteMeta(series) + ` (\S+)\n`).FindSubmatch(text)
	if found == nil {
		s.t.Fatalf("there is no %s in\n%s", series, text)
	}
	value, err := strconv.ParseFloat(string(found[1]), 64)
	fixture.Must(s.t, err)
	return value
}

func (s *scene) await(series string, holds func(float64) bool) {
	s.t.Helper()
	for deadline := time.Now().Add(fixture.Patience); !holds(s.metric(series)); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%s stays at %v", series, s.metric(series))
		}
	}
}

func (s *scene) wantRefusals(limit string) {
	s.t.Helper()
	s.await(`weir_refusals_total{limit="`+limit+`"}`, func(count float64) bool { return count > 0 })
}
