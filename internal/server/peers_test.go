package server_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/security/certs/testca"
	"github.com/weirmq/weir/internal/testutil/freeport"
)

// member is a node whose start goes on beside the test, as it may wait for others.
type member struct {
	log    logBook
	result func() (*weir.Broker, error)
}

func peersOf(ids ...int32) map[int32]string {
	peers := map[int32]string{}
	for _, id := range ids {
		peers[id] = must(freeport.Address())
	}
	return peers
}

func launch(t *testing.T, id int, config weir.Config) *member {
	m, settings := new(member), map[string]string{"node.id": strconv.Itoa(id)}
	maps.Copy(settings, config.Settings)
	config.Listen, config.Settings, config.Memory, config.Logger = "127.0.0.1:0", settings, config.DataDir == "", slog.New(slog.NewTextHandler(&m.log, nil))
	m.begin(t, config)
	return m
}

func (m *member) begin(t *testing.T, config weir.Config) {
	ctx := patient(t)
	m.result = sync.OnceValues(func() (*weir.Broker, error) { return weir.Start(ctx, config) })
	go func() { _, _ = m.result() }()
	t.Cleanup(func() {
		if b, err := m.result(); err == nil {
			must(0, b.Close())
		}
		if t.Failed() {
			t.Logf("a node logged:\n%s", &m.log)
		}
	})
}

func (m *member) serving(t *testing.T) *weir.Broker {
	t.Helper()
	b, err := m.result()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (m *member) fails(t *testing.T, want string) {
	t.Helper()
	if _, err := m.result(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the start gave %v, want %q", err, want)
	}
}

func awaitText(t *testing.T, source func() string, want string) {
	t.Helper()
	for ctx := patient(t); !strings.Contains(source(), want); time.Sleep(10 * time.Millisecond) {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Fatalf("never got %q in:\n%s", want, source())
		}
	}
}

func peerTLS(signer, trusted *testca.Authority) map[string]string {
	return map[string]string{
		"weir.cluster.tls.enable":                       "true",
		"listener.name.cluster.ssl.keystore.location":   signer.Issue("node").File,
		"listener.name.cluster.ssl.truststore.location": trusted.File,
	}
}

func TestNodesAdmitOnlyCertificatesOfTheirAuthority(t *testing.T) {
	t.Parallel()
	ours, theirs, peers := testca.New(t), testca.New(t), peersOf(1, 2)
	config := weir.Config{Peers: peers, Settings: peerTLS(ours, ours), Topics: []weir.Topic{{Name: "orders"}}}
	one, two := launch(t, 1, config), launch(t, 2, config)
	two.serving(t)
	record := &kgo.Record{Topic: "orders", Value: make([]byte, 100<<10)} // it is acknowledged once it has crossed
	must(0, connect(t, one.serving(t).Addr()).ProduceSync(patient(t), record).FirstErr())

	join := func(id int32, settings map[string]string) *member {
		own := peersOf(id)
		own[1] = peers[1]
		return launch(t, int(id), weir.Config{Peers: own, Settings: settings})
	}
	awaitText(t, join(3, peerTLS(theirs, ours)).log.String, "this node's certificate must be good")
	awaitText(t, one.log.String, "certificate signed by unknown authority")
	awaitText(t, join(4, peerTLS(ours, theirs)).log.String, "its certificate must list its host in --peers")
	join(5, nil)
	awaitText(t, one.log.String, "does not look like a TLS handshake")
	wantText(t, "without a certificate", greet(t, peers[1], ours.ClientConfig()), "certificate required")
	if brokers := must(kmsg.NewPtrMetadataRequest().RequestWith(patient(t), connect(t, one.serving(t).Addr()))).Brokers; len(brokers) > 2 {
		t.Errorf("the cluster has the nodes %v", brokers)
	}
}

func TestWhatANodeCannotStartWith(t *testing.T) {
	t.Parallel()
	own, authority := must(freeport.Address()), testca.New(t)
	alone := map[int32]string{1: own}
	for want, config := range map[string]weir.Config{
		"--peers lacks this node, whose id is 1": {Peers: peersOf(2, 3)},
		"to both node 1 and node 2":              {Peers: map[int32]string{1: own, 2: own}},
		"--peers has 2@:9101":                    {Peers: map[int32]string{1: own, 2: ":9101"}},
		"set weir.cluster.listen=0.0.0.0:9101":   {Peers: map[int32]string{1: "192.0.2.1:9101"}},
		`weir.cluster.listen: "9101" is not`:     {Peers: alone, Settings: map[string]string{"weir.cluster.listen": "9101"}},
		"an authority that signs only the nodes": {Peers: alone, Settings: map[string]string{
			"weir.cluster.tls.enable": "true", "ssl.keystore.location": authority.Issue("node").File, "ssl.truststore.location": authority.File,
		}},
		"TLS on CLUSTER, which has no certificate": {Peers: alone, Settings: map[string]string{
			"weir.cluster.tls.enable": "true", "listener.name.cluster.ssl.truststore.location": authority.File,
		}},
	} {
		launch(t, 1, config).fails(t, want)
	}
}

// A node never dials itself, so nothing is sent to its address in --peers.
func TestANodeBehindAMappingWarnsOfWhatIsSeldomMeant(t *testing.T) {
	t.Parallel()
	bound := must(freeport.Address())
	node := launch(t, 1, weir.Config{
		Peers: map[int32]string{1: "192.0.2.1:9101"}, NoFsync: true, ClusterSecret: testSecret,
		Settings: map[string]string{"weir.cluster.listen": bound, "listeners": "SASL_PLAINTEXT://127.0.0.1:0"},
	})
	node.serving(t)
	for _, want := range []string{"--fsync never has no effect", "it serves them on loopback"} {
		wantText(t, "the log", node.log.String(), want)
	}
	launch(t, 1, weir.Config{Peers: map[int32]string{1: bound}}).fails(t, "free that address")
}

func TestADirectoryKeepsToItsNodeAndItsCluster(t *testing.T) {
	t.Parallel()
	directory, peers := t.TempDir(), peersOf(2)
	must(0, launch(t, 2, weir.Config{DataDir: directory, Peers: peers}).serving(t).Close())
	launch(t, 2, weir.Config{DataDir: directory}).fails(t, "belongs to node 2 of a cluster; start it with --node-id 2 and --peers")
	launch(t, 3, weir.Config{DataDir: directory, Peers: peersOf(3)}).fails(t, "belongs to node 2, not to node 3")

	others := peersOf(1)
	other := launch(t, 1, weir.Config{Peers: others})
	other.serving(t)
	maps.Copy(peers, others)
	stranger := launch(t, 2, weir.Config{DataDir: directory, Peers: peers})
	awaitText(t, stranger.log.String, `msg="a node refuses this one" node=1`)
	wantText(t, "the stranger's log", stranger.log.String(), "node 2 belongs to cluster")
	awaitText(t, other.log.String, `msg="refusing a node" reason="node 2 belongs to cluster`)
}

func TestASecondNodeWithAnIDGivesUp(t *testing.T) {
	t.Parallel()
	peers := peersOf(1, 2)
	patience := map[string]string{"weir.cluster.failure.timeout.ms": "5000"} // a slow machine must not make the first seem dead
	one, two := launch(t, 1, weir.Config{Peers: peers, Settings: patience}), launch(t, 2, weir.Config{Peers: peers, Settings: patience})
	one.serving(t)
	two.serving(t)
	twin := peersOf(2)
	twin[1] = peers[1]
	launch(t, 2, weir.Config{Peers: twin, Settings: map[string]string{"weir.cluster.failure.timeout.ms": "200"}}).fails(t, "another node with the id 2 is running")
}

func TestARemovedNodeIsNotReady(t *testing.T) {
	t.Parallel()
	config := weir.Config{Peers: peersOf(1, 2), HTTP: "127.0.0.1:0"}
	one, two := launch(t, 1, config), launch(t, 2, config)
	probe := func(m *member) string { return get(t, "http://"+m.serving(t).HTTPAddr()+"/readyz", nil) }
	wantText(t, "a member", probe(two), "200")
	removal := must((&kmsg.UnregisterBrokerRequest{BrokerID: 2}).RequestWith(patient(t), connect(t, one.serving(t).Addr())))
	must(0, kerr.ErrorForCode(removal.ErrorCode))
	awaitText(t, func() string { return probe(two) }, "503")
	wantText(t, "the node that stays", probe(one), "200")
	wantText(t, "the log", two.log.String(), "has been removed")
}
