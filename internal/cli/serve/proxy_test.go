package serve_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/certs/testca"
	"github.com/weirmq/weir/internal/testutil/freeport"
)

func proxyOf(t *testing.T, upstream string, flags ...string) *process {
	t.Helper()
	return start(t, t.TempDir(), nil, append([]string{"proxy", "--upstream", upstream, "--http", "127.0.0.1:0"}, flags...)...)
}

func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := freeport.Address()
	if err != nil {
		t.Fatal(err)
	}
	return address
}

func write(t *testing.T, client *kgo.Client, topic string) error {
	return client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte("v")}).FirstErr()
}

// call takes "NAME:PASSWORD", or "" for none.
func (p *process) call(t *testing.T, user, method, path, body string) (status int, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+p.http+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if name, password, given := strings.Cut(user, ":"); given {
		request.SetBasicAuth(name, password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

func TestAProxyPassesLoginsOnAndLendsItsOwnToNobody(t *testing.T) {
	ca := testca.New(t)
	store := "ssl.keystore.location=" + ca.Issue("localhost").File
	broker := serve(t, t.TempDir(), nil, "--memory", "--topic", "open,secret", "--set", "listeners=SASL_SSL://127.0.0.1:0", "--set", store,
		"--user", "admin:a", "--user", "weir:w", "--user", "alice:x",
		"--set", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "--set", "super.users=User:admin;User:weir")
	login := filepath.Join(t.TempDir(), "login.properties")
	properties := "\ufeffsecurity.protocol=SASL_SSL\r\n\r\nssl.truststore.location=" + filepath.ToSlash(ca.File) + "\r\nsasl.mechanism=SCRAM-SHA-512\r\nsasl.username=weir\r\nsasl.password=w\r\n"
	if err := os.WriteFile(login, []byte(properties), 0o600); err != nil {
		t.Fatal(err)
	}
	proxy := proxyOf(t, broker.kafka, "--command-config", login, "--set", "listeners=SSL://127.0.0.1:0", "--set", store,
		"--user", "operator:o", "--enable-writes", "--enable-faults")
	as := func(options ...kgo.Opt) *kgo.Client {
		return connect(t, proxy.kafka, append(options, kgo.DialTLSConfig(ca.ClientConfig()), kgo.RequestRetries(0))...)
	}

	admin := as(kgo.SASL(plain.Auth{User: "admin", Pass: "a"}.AsMechanism()))
	grant := kadm.NewACLs().Allow("User:alice").AllowHosts("*").Topics("open").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead, kadm.OpWrite)
	if _, err := kadm.NewClient(admin).CreateACLs(t.Context(), grant); err != nil {
		t.Fatal(err)
	}
	oldest := kversion.Stable()
	oldest.SetMaxKeyVersion(kmsg.SASLHandshake.Int16(), 0)
	for name, options := range map[string][]kgo.Opt{
		"SCRAM":              {kgo.SASL(scram.Auth{User: "alice", Pass: "x"}.AsSha256Mechanism())},
		"SCRAM, bare tokens": {kgo.SASL(scram.Auth{User: "alice", Pass: "x"}.AsSha512Mechanism()), kgo.MaxVersions(oldest)},
		"PLAIN, bare tokens": {kgo.SASL(plain.Auth{User: "alice", Pass: "x"}.AsMechanism()), kgo.MaxVersions(oldest)},
	} {
		if err := write(t, as(options...), "open"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if err := write(t, as(options...), "secret"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s: a forbidden write got %v", name, err)
		}
	}
	if err := as(kgo.SASL(plain.Auth{User: "alice", Pass: "wrong"}.AsMechanism())).Ping(t.Context()); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("a wrong password got %v", err)
	}
	if err := write(t, admin, "secret"); err != nil {
		t.Fatal(err)
	}
	if err := as().Ping(t.Context()); err == nil {
		t.Error("a client with no login was served")
	}

	const record, rule = `{"value": {"text": "v"}}`, `{"fault": "delay", "delay_ms": 1, "client_id": "nobody"}`
	for _, c := range []struct {
		user, method, path, body string
		status                   int
		has, lacks               string
	}{
		{"", "GET", "/api/v1/topics", "", 401, "", "open"},
		{"alice:wrong", "GET", "/api/v1/topics", "", 401, "", "open"},
		{"operator:wrong", "GET", "/api/v1/topics", "", 401, "", "open"},
		{"alice:x", "GET", "/api/v1/topics", "", 200, `"open"`, "secret"},
		{"alice:wrong", "GET", "/api/v1/topics", "", 401, "", "open"},
		{"alice:x", "GET", "/api/v1/audit", "", 200, `"open"`, "secret"},
		{"alice:x", "GET", "/api/v1/topics/open/trace?key=k", "", 200, `"written"`, "secret"},
		{"alice:x", "GET", "/api/v1/topics/secret/trace?key=k", "", 403, "", "written"},
		{"alice:x", "GET", "/metrics", "", 403, "", "weir_"},
		{"alice:x", "POST", "/api/v1/faults/rules", rule, 403, "ALTER", "delay"},
		{"alice:x", "POST", "/api/v1/topics/open/records", record, 200, `"offset":3`, "error"},
		{"admin:a", "POST", "/api/v1/faults/rules", rule, 200, "delay", "error"},
		{"admin:a", "POST", "/api/v1/faults/actions", `{"action": "rebalance", "group": "g"}`, 409, "a proxy cannot rebalance", "outcome"},
		{"admin:a", "GET", "/api/v1/cluster", "", 200, proxy.kafka, broker.kafka},
		{"admin:a", "GET", "/api/v1/nodes/1/configs", "", 200, "advertised.listeners", broker.kafka},
		{"operator:o", "GET", "/api/v1/topics/secret/trace?key=k", "", 200, `"written"`, "error"},
		{"operator:o", "GET", "/metrics", "", 200, `weir_proxy_upstream_failures_total{cause="login_refused"}`, `login_refused"} 0`},
		{"operator:o", "POST", "/api/v1/topics/open/records", record, 403, "only reads", "offset"},
	} {
		status, text := proxy.call(t, c.user, c.method, c.path, c.body)
		if status != c.status || !strings.Contains(text, c.has) || strings.Contains(text, c.lacks) {
			t.Errorf("%q: %s %s gave %d %.600s", c.user, c.method, c.path, status, text)
		}
	}
	if log := proxy.stop(t, syscall.SIGTERM); !strings.Contains(log, "the cluster refused a client's login") {
		t.Errorf("the log does not name the refusal:\n%s", log)
	}
}

func TestAProxyShowsItsCertificateForNoClient(t *testing.T) {
	ca := testca.New(t)
	broker := serve(t, t.TempDir(), nil, "--memory", "--topic", "orders", "--set", "listeners=SSL://127.0.0.1:0", "--set", "ssl.client.auth=required",
		"--set", "ssl.keystore.location="+ca.Issue("localhost").File, "--set", "ssl.truststore.location="+ca.File)
	login := []string{
		"--command-property", "security.protocol=SSL", "--command-property", "ssl.truststore.location=" + ca.File,
		"--command-property", "ssl.keystore.location=" + ca.Issue("weir").File,
	}
	proxy := proxyOf(t, broker.kafka, append(login, "--user", "operator:o")...)
	if err := connect(t, proxy.kafka, kgo.RequestRetries(0)).Ping(t.Context()); err == nil {
		t.Error("a client with no certificate was served")
	}
	if status, _ := proxy.call(t, "", "GET", "/api/v1/topics", ""); status != 401 {
		t.Errorf("nobody's request got %d", status)
	}
	if status, text := proxy.call(t, "operator:o", "GET", "/api/v1/topics", ""); status != 200 || !strings.Contains(text, "orders") {
		t.Errorf("the proxy's own login got %d %s", status, text)
	}
	if log := proxy.stop(t, syscall.SIGTERM); !strings.Contains(log, "client certificate") {
		t.Errorf("the log does not name the cause:\n%s", log)
	}

	open := exec.CommandContext(t.Context(), "weir", append([]string{"proxy", "--upstream", broker.kafka, "--listen", "0.0.0.0:0", "--http", "off"}, login...)...)
	if output, err := open.CombinedOutput(); err == nil || !strings.Contains(string(output), "in the clear") {
		t.Errorf("plaintext beyond loopback got %v: %s", err, output)
	}
}

func TestAProxysConsoleWritesOnlyIfThatIsSwitchedOn(t *testing.T) {
	broker := serve(t, t.TempDir(), nil, "--memory", "--topic", "orders")
	for want, flags := range map[int][]string{403: nil, 200: {"--enable-writes"}} {
		if status, text := proxyOf(t, broker.kafka, flags...).call(t, "", "POST", "/api/v1/topics/orders/records", `{}`); status != want {
			t.Errorf("with %v a write got %d %s", flags, status, text)
		}
	}
}

// addressesAt asks a proxy where the brokers are, until it knows so many.
func addressesAt(t *testing.T, proxy string, count int) (addresses []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	seed := connect(t, proxy).SeedBrokers()[0]
	for ; len(addresses) < count; time.Sleep(20 * time.Millisecond) {
		response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, seed)
		if err != nil {
			t.Fatal(err)
		}
		slices.SortFunc(response.Brokers, func(a, b kmsg.MetadataResponseBroker) int { return int(a.NodeID - b.NodeID) })
		addresses = nil
		for _, broker := range response.Brokers {
			addresses = append(addresses, net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port)))
		}
	}
	return addresses
}

func TestAProxyFollowsAClusterThatGrowsBehindAPortMapping(t *testing.T) {
	first, second := "1@"+freeAddress(t), "2@"+freeAddress(t)
	one := serve(t, t.TempDir(), nil, "--memory", "--peers", first)
	plain, mapped := proxyOf(t, one.kafka), proxyOf(t, one.kafka, "--listen", freeAddress(t), "--advertise", "outer.example:30000")
	if got := addressesAt(t, mapped.kafka, 1); !slices.Equal(got, []string{"outer.example:30000"}) {
		t.Errorf("one broker is at %v", got)
	}

	two := serve(t, t.TempDir(), nil, "--memory", "--node-id", "2", "--peers", first+","+second)
	_, firstPort, _ := config.SplitAddress(mapped.kafka)
	for i, outer := range addressesAt(t, mapped.kafka, 2) {
		host, port, _ := config.SplitAddress(outer)
		inner := fmt.Sprint("127.0.0.1:", firstPort+port-30000)
		// Only the broker itself describes its own settings.
		request := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(i + 1), ConfigNames: []string{"node.id"}},
		}}
		response, err := request.RequestWith(t.Context(), connect(t, inner).SeedBrokers()[0])
		if err != nil || host != "outer.example" || port <= 30000 || response.Resources[0].ErrorCode != 0 || *response.Resources[0].Configs[0].Value != fmt.Sprint(i+1) {
			t.Errorf("broker %d is at %s, where the answer is %+v, %v", i+1, outer, response, err)
		}
	}

	addressesAt(t, plain.kafka, 2)
	client := connect(t, plain.kafka, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == one.kafka || address == two.kafka {
			t.Errorf("the client was sent to %s", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}))
	if _, err := kadm.NewClient(client).CreateTopic(t.Context(), 2, 1, nil, "orders"); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(write(t, client, "orders"), write(t, client, "orders")); err != nil {
		t.Fatal(err)
	}
}

func TestAProxyOutlastsAClusterThatIsDown(t *testing.T) {
	address := freeAddress(t)
	proxy := proxyOf(t, address)
	if err := connect(t, proxy.kafka, kgo.RequestRetries(0)).Ping(t.Context()); err == nil {
		t.Error("a client was served by nobody")
	}
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/metrics": 200, "/api/v1/audit": 503} {
		if status, text := proxy.call(t, "", "GET", path, ""); status != want {
			t.Errorf("%s gave %d %s", path, status, text)
		}
	}

	serve(t, t.TempDir(), nil, "--memory", "--listen", address, "--topic", "orders")
	if err := write(t, connect(t, proxy.kafka), "orders"); err != nil {
		t.Error(err)
	}
	if log := proxy.stop(t, syscall.SIGTERM); !strings.Contains(log, "cannot connect to the cluster") || !strings.Contains(log, "refused") {
		t.Errorf("the log does not name the cause:\n%s", log)
	}
}

func TestAProxyDoesNotPassClientsOnToItself(t *testing.T) {
	address := freeAddress(t)
	proxy := proxyOf(t, address, "--listen", address)
	if err := connect(t, proxy.kafka, kgo.RequestRetries(0)).Ping(t.Context()); err == nil {
		t.Error("a client was served by nobody")
	}
	if log := proxy.stop(t, syscall.SIGTERM); !strings.Contains(log, "this proxy's own") {
		t.Errorf("the log does not name the cause:\n%s", log)
	}
}
