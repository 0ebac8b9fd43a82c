package server_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/certs/testca"
	"github.com/weirmq/weir/internal/testutil/freeport"
)

var ann = []weir.User{{Name: "ann", Password: "secret"}}

// doors says who gets in without a password, and whether ann does with hers. It then stops the broker.
func doors(t *testing.T, m *member) string {
	b := m.serving(t)
	defer b.Close()
	admits := func(options ...kgo.Opt) bool {
		return connect(t, b.Addr(), append(options, kgo.RequestRetries(0))...).Ping(patient(t)) == nil
	}
	return fmt.Sprintf("anybody %t, ann %t, console %.3s", admits(), admits(as("PLAIN", "ann", "secret")), get(t, "http://"+b.HTTPAddr()+"/metrics", nil))
}

func TestUsersLockTheBrokerUntilASettingOpensIt(t *testing.T) {
	t.Parallel()
	const locked, open = "anybody false, ann true, console 401", "anybody true, ann false, console 200"
	config := weir.Config{DataDir: t.TempDir(), HTTP: "127.0.0.1:0", Users: ann}
	wantText(t, "given a user", doors(t, launch(t, 1, config)), locked)
	config.Users = nil
	wantText(t, "restarted without the user", doors(t, launch(t, 1, config)), locked)
	config.Settings = map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0"}
	wantText(t, "told to be open", doors(t, launch(t, 1, config)), open)
}

func TestAUserThatLeavesJAASIsGone(t *testing.T) {
	t.Parallel()
	config := weir.Config{DataDir: t.TempDir(), HTTP: "127.0.0.1:0", Settings: map[string]string{"sasl.jaas.config": plainModule + " \\\n user_ann=\"secret\";"}}
	wantText(t, "listed", doors(t, launch(t, 1, config)), "anybody false, ann true, console 401")
	config.Settings["sasl.jaas.config"] = plainModule + ` user_bob="secret";`
	wantText(t, "no longer listed", doors(t, launch(t, 1, config)), "anybody false, ann false, console 401")
}

func TestThePortForNodesIsNeverMoreOpenThanTheListeners(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(must(freeport.Address()))
	for want, settings := range map[string]map[string]string{
		"clients must authenticate":           {"listeners": "SASL_PLAINTEXT://127.0.0.1:0"},
		"ACLs restrict clients":               {"authorizer.class.name": config.StandardAuthorizer},
		"clients' traffic is encrypted":       {"listeners": "SSL://127.0.0.1:0", "ssl.keystore.location": testca.New(t).Issue("node").File},
		"the listener CONTROLLER is SASL_SSL": {"listener.security.protocol.map": "CONTROLLER:SASL_SSL"},
		"clients are served only on loopback": {"weir.cluster.listen": "0.0.0.0:" + port},
	} {
		node := launch(t, 1, weir.Config{Peers: peersOf(1), Settings: settings})
		node.fails(t, want)
		node.fails(t, "--cluster-secret-file")
	}
}

func TestOnlyNodesWithTheSecretJoin(t *testing.T) {
	t.Parallel()
	peers := peersOf(1, 2, 3)
	secured := weir.Config{Peers: peers, ClusterSecret: testSecret, Users: ann, Topics: []weir.Topic{{Name: "orders"}}, Settings: map[string]string{
		"authorizer.class.name": config.StandardAuthorizer, "super.users": "User:ann", "weir.cluster.failure.timeout.ms": "5000",
	}}
	one, two, three := launch(t, 1, secured), launch(t, 2, secured), launch(t, 3, secured)
	two.serving(t)
	three.serving(t)
	client := connect(t, one.serving(t).Addr(), as("SCRAM-SHA-512", "ann", "secret"))
	must(0, client.ProduceSync(patient(t), &kgo.Record{Topic: "orders", Value: make([]byte, 100<<10)}).FirstErr())

	join := func(id int32, config weir.Config) *member {
		config.Peers = peersOf(id)
		config.Peers[1] = peers[1]
		return launch(t, int(id), config)
	}
	join(4, weir.Config{}).fails(t, "give this one its secret")
	awaitText(t, join(5, weir.Config{ClusterSecret: testSecret + "?"}).log.String, "give every node the same cluster secret")
	join(6, weir.Config{ClusterSecret: testSecret}).fails(t, "this one would serve anybody")
	join(7, weir.Config{ClusterSecret: testSecret, Users: ann}).fails(t, "would allow them everything")
	describe := &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true}
	if members := must(describe.RequestWith(patient(t), client)).Brokers; len(members) != 3 {
		t.Errorf("the cluster has the nodes %v", members)
	}
	join(8, secured).serving(t)
}

func TestOnlyTheListedCipherSuitesAreServed(t *testing.T) {
	t.Parallel()
	authority := testca.New(t)
	config := weir.Config{Settings: map[string]string{
		"listeners": "SSL://127.0.0.1:0", "ssl.keystore.location": authority.Issue("node").File,
		"ssl.cipher.suites": "TLS_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	}}
	address := launch(t, 1, config).serving(t).Addr()
	wantText(t, "any suite", greet(t, address, authority.ClientConfig()), "served by node")
	other := authority.ClientConfig()
	other.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}
	wantText(t, "other suites", greet(t, address, other), "handshake failure")
	config.Settings["ssl.cipher.suites"] = "TLS_AES_256_GCM_SHA384"
	launch(t, 1, config).fails(t, "leaves nothing that Weir can serve")
}

func TestTheConsoleOfAnEncryptedBrokerIsEncryptedBeyondLoopback(t *testing.T) {
	t.Parallel()
	authority := testca.New(t)
	config := weir.Config{HTTP: "0.0.0.0:0", Users: ann, Settings: map[string]string{
		"listeners": "SASL_SSL://127.0.0.1:0", "listener.name.sasl_ssl.ssl.keystore.location": authority.Issue("node").File,
	}}
	metrics := func(scheme string) string {
		_, port, _ := net.SplitHostPort(launch(t, 1, config).serving(t).HTTPAddr())
		return get(t, scheme+"://127.0.0.1:"+port+"/metrics", authority.ClientConfig(), "ann", "secret")
	}
	wantText(t, "by default", metrics("https"), "200")
	config.Settings["weir.http.tls.enable"] = "false"
	wantText(t, "behind a proxy", metrics("http"), "200")
}

func TestConnectionsWaitForTheirRate(t *testing.T) {
	t.Parallel()
	address := launch(t, 1, weir.Config{Settings: map[string]string{"max.connection.creation.rate": "10"}}).serving(t).Addr()
	began := time.Now()
	for range 4 {
		must(0, connect(t, address).Ping(patient(t)))
	}
	if took := time.Since(began); took < 300*time.Millisecond {
		t.Errorf("four connections took %v", took)
	}
}
