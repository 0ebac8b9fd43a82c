package server_test

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/security/certs/testca"
)

// logBook is a log that a test may read while the broker writes.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func start(t *testing.T, config weir.Config) (*weir.Broker, *logBook) {
	t.Helper()
	log := new(logBook)
	config.Memory, config.Logger = config.DataDir == "", slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	b, err := weir.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { must(0, b.Close()) })
	return b, log
}

// greet says what a TLS client meets: the name on the broker's certificate, or an error.
func greet(t *testing.T, address string, config *tls.Config) string {
	socket, err := (&tls.Dialer{Config: config}).DialContext(patient(t), "tcp", address)
	if err != nil {
		return err.Error()
	}
	defer socket.Close()
	// Under TLS 1.3 a client learns only from its first read that it was refused.
	_, _ = socket.Write(kmsg.NewRequestFormatter().AppendRequest(nil, new(kmsg.ApiVersionsRequest), 1))
	if _, err := socket.Read(make([]byte, 1)); err != nil {
		return err.Error()
	}
	return "served by " + socket.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName
}

func wantText(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want %q in it", what, got, want)
	}
}

func TestEachListenerHasItsOwnSettings(t *testing.T) {
	t.Parallel()
	ours, theirs := testca.New(t), testca.New(t)
	b, log := start(t, weir.Config{Users: []weir.User{{Name: "ann", Password: "secret"}}, Settings: map[string]string{
		"listeners":                      "OPEN://127.0.0.1:0,SSL://127.0.0.1:0,EITHER://127.0.0.1:0,SASL_SSL://127.0.0.1:0,BOTH://127.0.0.1:0",
		"advertised.listeners":           "OPEN://open.test:1",
		"listener.security.protocol.map": "OPEN:PLAINTEXT,EITHER:SSL,BOTH:SASL_SSL",

		"ssl.keystore.location": ours.Issue("common").File, "ssl.truststore.location": ours.File, "ssl.client.auth": "required",
		"ssl.principal.mapping.rules": "RULE:^CN=(app.*)$/$1/",

		"listener.name.either.ssl.client.auth":       "requested",
		"listener.name.either.ssl.keystore.location": ours.Issue("own").File,
		"listener.name.either.ssl.enabled.protocols": "TLSv1.3",
		"listener.name.both.ssl.client.auth":         "required",
	}})
	app, old := ours.Issue("app"), ours.ClientConfig()
	old.MaxVersion = tls.VersionTLS12
	for _, c := range []struct {
		listener, client string
		config           *tls.Config
		want             string
	}{
		{"SSL", "a good certificate", ours.ClientConfig(app), "served by common"},
		{"SSL", "no certificate", ours.ClientConfig(), "certificate required"},
		{"SSL", "another authority's certificate", ours.ClientConfig(theirs.Issue("app")), "unknown certificate authority"},
		{"SSL", "a subject that no rule maps", ours.ClientConfig(ours.Issue("other")), ""},
		{"SSL", "trust in another authority", theirs.ClientConfig(app), "signed by unknown authority"},
		{"EITHER", "no certificate", ours.ClientConfig(), "served by own"},
		{"EITHER", "another authority's certificate", ours.ClientConfig(theirs.Issue("app")), "unknown certificate authority"},
		{"EITHER", "TLS 1.2", old, "protocol version not supported"},
		{"SASL_SSL", "no certificate, and TLS 1.2", old, "served by common"},
		{"BOTH", "no certificate", ours.ClientConfig(), "certificate required"},
		{"BOTH", "a good certificate", ours.ClientConfig(app), "served by common"},
	} {
		got := greet(t, b.ListenerAddr(c.listener), c.config)
		if !strings.Contains(got, c.want) || strings.HasPrefix(got, "served") != strings.HasPrefix(c.want, "served") {
			t.Errorf("%s, with %s: got %q, want %q", c.listener, c.client, got, c.want)
		}
	}
	wantText(t, "the log", log.String(), `no rule of ssl.principal.mapping.rules matches \"CN=other\"`)

	for want, client := range map[string]*kgo.Client{
		"open.test:1":          connect(t, b.ListenerAddr("OPEN")),
		b.ListenerAddr("BOTH"): connect(t, b.ListenerAddr("BOTH"), kgo.DialTLSConfig(ours.ClientConfig(app)), as("PLAIN", "ann", "secret")),
	} {
		node := must(kmsg.NewPtrMetadataRequest().RequestWith(patient(t), client.SeedBrokers()[0])).Brokers[0]
		wantText(t, "metadata", fmt.Sprint(node.Host, ":", node.Port), want)
	}
}

func TestTheNextConnectionGetsNewCertificates(t *testing.T) {
	t.Parallel()
	first, second, directory := testca.New(t), testca.New(t), t.TempDir()
	certificateFile, keyFile, trustFile := filepath.Join(directory, "tls.crt"), filepath.Join(directory, "tls.key"), filepath.Join(directory, "ca.crt")
	put := func(path string, data []byte) { must(0, os.WriteFile(path, data, 0o600)) }
	split := func(identity testca.Identity) (key, certificate []byte) {
		block, rest := pem.Decode(must(os.ReadFile(identity.File)))
		return pem.EncodeToMemory(block), rest
	}
	key, certificate := split(first.Issue("old"))
	put(keyFile, key)
	put(certificateFile, certificate)
	put(trustFile, must(os.ReadFile(first.File)))
	b, log := start(t, weir.Config{Settings: map[string]string{
		"listeners": "SSL://127.0.0.1:0", "ssl.client.auth": "required",
		"ssl.keystore.location": certificateFile, "weir.ssl.key.location": keyFile, "ssl.truststore.location": trustFile,
	}})
	client := first.ClientConfig(first.Issue("app"))
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	wantText(t, "at first", greet(t, b.Addr(), client), "served by old")

	key, certificate = split(first.Issue("new"))
	put(certificateFile, certificate)
	wantText(t, "with the old key", greet(t, b.Addr(), client), "served by old")
	wantText(t, "with it still", greet(t, b.Addr(), client), "served by old")
	if count := strings.Count(log.String(), "keeping the certificates"); count != 1 {
		t.Errorf("the mismatch was logged %d times:\n%s", count, log)
	}
	must(0, os.Remove(keyFile))
	wantText(t, "with no key", greet(t, b.Addr(), client), "served by old")
	put(keyFile, key)
	wantText(t, "with both files new", greet(t, b.Addr(), client), "served by new")

	put(trustFile, must(os.ReadFile(second.File)))
	wantText(t, "a client that is trusted no more", greet(t, b.Addr(), client), "unknown certificate authority")
	wantText(t, "a client that is trusted now", greet(t, b.Addr(), first.ClientConfig(second.Issue("app"))), "served by new")
}

// get returns the status and the body of a page, or the error.
func get(t *testing.T, url string, config *tls.Config, userAndPassword ...string) string {
	request := must(http.NewRequestWithContext(patient(t), http.MethodGet, url, nil))
	if len(userAndPassword) > 0 {
		request.SetBasicAuth(userAndPassword[0], userAndPassword[1])
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
}

func TestHTTPIsNoWayAroundAListener(t *testing.T) {
	t.Parallel()
	ours, theirs := testca.New(t), testca.New(t)
	noCertificate, app := ours.ClientConfig(), ours.ClientConfig(ours.Issue("app"))
	serve := func(anonymous bool, more map[string]string) string {
		settings := map[string]string{"weir.http.tls.enable": "true", "ssl.keystore.location": ours.Issue("node").File, "ssl.truststore.location": ours.File}
		maps.Copy(settings, more)
		b, _ := start(t, weir.Config{HTTP: "127.0.0.1:0", AnonymousHTTP: anonymous, Users: []weir.User{{Name: "ann", Password: "secret"}}, Settings: settings})
		return "https://" + b.HTTPAddr()
	}

	url := serve(false, map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0,SASL_SSL://127.0.0.1:0", "ssl.client.auth": "required"})
	wantText(t, "SASL, no credentials", get(t, url+httpapi.AuditPath, noCertificate), "401 ")
	wantText(t, "SASL, a certificate that no listener takes alone", get(t, url+httpapi.AuditPath, app), "401 ")
	wantText(t, "SASL, a wrong password", get(t, url+httpapi.AuditPath, noCertificate, "ann", "guess"), "401 ")
	wantText(t, "SASL, the password", get(t, url+httpapi.AuditPath, noCertificate, "ann", "secret"), "200 ")
	wantText(t, "SASL, a probe", get(t, url+"/readyz", noCertificate), "200 ")

	url = serve(false, map[string]string{"listeners": "SSL://127.0.0.1:0", "ssl.client.auth": "required"})
	wantText(t, "mutual TLS, no credentials", get(t, url+httpapi.AuditPath, noCertificate), "401 ")
	wantText(t, "mutual TLS, a certificate", get(t, url+httpapi.AuditPath, app), "200 ")
	if got := get(t, url+httpapi.AuditPath, ours.ClientConfig(theirs.Issue("app"))); strings.HasPrefix(got, "200") || strings.HasPrefix(got, "401") {
		t.Errorf("another authority's certificate passed the handshake: %s", got)
	}
	wantText(t, "mutual TLS, a probe", get(t, url+"/healthz", noCertificate), "200 ")

	url = serve(true, map[string]string{"listeners": "SASL_SSL://127.0.0.1:0"})
	wantText(t, "anonymous, no credentials", get(t, url+httpapi.AuditPath, noCertificate), "200 ")
	wantText(t, "anonymous, a wrong password", get(t, url+httpapi.AuditPath, noCertificate, "ann", "guess"), "401 ")
}

func TestACLsJudgeThePrincipalOnBothPorts(t *testing.T) {
	t.Parallel()
	authority := testca.New(t)
	b, _ := start(t, weir.Config{HTTP: "127.0.0.1:0", EnableFaults: true, Users: []weir.User{{Name: "ann", Password: "secret"}}, Settings: map[string]string{
		"listeners": "SSL://127.0.0.1:0", "weir.http.tls.enable": "true", "weir.http.pprof.enable": "true",
		"ssl.keystore.location": authority.Issue("node").File, "ssl.truststore.location": authority.File, "ssl.client.auth": "required",
		"ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/L", "super.users": "User:root", "authorizer.class.name": config.StandardAuthorizer,
	}})
	root, ann := authority.ClientConfig(authority.Issue("ROOT")), authority.ClientConfig(authority.Issue("Ann"))
	expect := func(who string, client *tls.Config, metrics, others string, userAndPassword ...string) {
		t.Helper()
		for path, status := range map[string]string{"/metrics": metrics, "/debug/pprof/threadcreate": others, httpapi.RulesPath: others} {
			wantText(t, who+" at "+path, get(t, "https://"+b.HTTPAddr()+path, client, userAndPassword...)[:3], status)
		}
	}
	expect("a super user", root, "200", "200")
	expect("a user without ACLs", ann, "403", "403")

	grant := kadm.NewACLs().Allow("User:ann").AllowHosts("127.0.0.1").Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe)
	if err := must(kadm.NewClient(connect(t, b.Addr(), kgo.DialTLSConfig(ann))).CreateACLs(patient(t), grant))[0].Err; !errors.Is(err, kerr.ClusterAuthorizationFailed) {
		t.Errorf("a user's grant to itself gave %v", err)
	}
	must(0, must(kadm.NewClient(connect(t, b.Addr(), kgo.DialTLSConfig(root))).CreateACLs(patient(t), grant))[0].Err)
	expect("a certificate that may describe", ann, "200", "403")
	expect("a password that may describe", authority.ClientConfig(), "200", "403", "ann", "secret")
}

func TestSecretsAreNeitherShownNorStored(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	authority, directory := testca.New(t), t.TempDir()
	key, certificate := pem.Decode(must(os.ReadFile(authority.Issue("node").File)))
	keyText := string(pem.EncodeToMemory(key))
	config := weir.Config{DataDir: directory, HTTP: "127.0.0.1:0", Users: []weir.User{{Name: "ann", Password: secret + "-old"}}, Settings: map[string]string{
		"listeners": "SASL_SSL://127.0.0.1:0", "ssl.keystore.key": keyText, "ssl.keystore.certificate.chain": string(certificate),
		"ssl.key.password": secret, "listener.name.sasl_ssl.ssl.keystore.password": secret,
		"listener.name.sasl_ssl.plain.sasl.jaas.config": `PlainLoginModule required user_bob="` + secret + `";`,
	}}
	b, firstLog := start(t, config)
	must(0, b.Close())
	config.Users[0].Password = secret
	b, log := start(t, config)
	wantText(t, "the log", log.String(), "replacing a stored password")

	encrypted := kgo.DialTLSConfig(authority.ClientConfig())
	shown := get(t, "http://"+b.HTTPAddr()+httpapi.AuditPath, nil, secret, secret)
	for _, mechanism := range mechanisms {
		for _, wrong := range [][2]string{{"ann", secret + "-old"}, {secret, "ann"}} {
			err := connect(t, b.Addr(), encrypted, as(mechanism, wrong[0], wrong[1])).Ping(patient(t))
			wantText(t, mechanism, fmt.Sprint(err), "SASL_AUTHENTICATION_FAILED")
			shown += fmt.Sprint(err)
		}
	}
	admin := kadm.NewClient(connect(t, b.Addr(), encrypted, as("PLAIN", "ann", secret)))
	for _, setting := range must(admin.DescribeBrokerConfigs(patient(t), 1))[0].Configs {
		shown += fmt.Sprintf("%s=%s %t\n", setting.Key, setting.MaybeValue(), setting.Sensitive)
	}
	wantText(t, "the settings", shown, "listener.name.sasl_ssl.ssl.keystore.password= true")
	wantText(t, "the log", log.String(), "the password of ann is wrong")
	must(0, b.Close())
	must(0, filepath.WalkDir(directory, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			shown += string(must(os.ReadFile(path)))
		}
		return err
	}))
	for _, hidden := range []string{secret, strings.Split(keyText, "\n")[2]} {
		if strings.Contains(shown+firstLog.String()+log.String(), hidden) {
			t.Errorf("%q is in a response, the log or the data directory", hidden)
		}
	}
}
