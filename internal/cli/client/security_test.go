package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/spf13/cobra"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/weirmq/weir/internal/cli/props"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serveTLS starts a server that demands a client certificate, and returns the one certificate that serves both sides.
func serveTLS(t *testing.T) (*httptest.Server, tls.Certificate) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, server.TLS.Certificates[0]
}

func handshake(t *testing.T, server *httptest.Server, hostName string, pairs ...string) error {
	properties := must(props.Load("", pairs))
	config := readTLSSettings(properties).configFor(hostName)
	if err := properties.Err(); err != nil {
		return err
	}
	if unread := properties.Unread(); len(unread) > 0 {
		t.Errorf("not honoured: %v", unread)
	}
	config.ServerName = hostName
	connection, err := (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	if err != nil {
		return err
	}
	return connection.Close()
}

func TestTLSTakesEveryKindOfStore(t *testing.T) {
	server, pair := serveTLS(t)
	certificate, key := server.Certificate(), must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))
	file := func(data []byte) string {
		path := filepath.Join(t.TempDir(), "store")
		must(0, os.WriteFile(path, data, 0o600))
		return path
	}
	certificatePEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	entry := keystore.Certificate{Type: "X509", Content: certificate.Raw}
	java, javaBytes := keystore.New(), new(bytes.Buffer)
	must(0, errors.Join(
		java.SetTrustedCertificateEntry("authority", keystore.TrustedCertificateEntry{Certificate: entry}),
		java.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{PrivateKey: key, CertificateChain: []keystore.Certificate{entry}}, []byte("key-secret")),
		java.Store(javaBytes, []byte("secret")),
	))
	stores := map[string][]string{
		"PEM files": {
			"ssl.truststore.type=PEM", "ssl.truststore.location=" + file([]byte(certificatePEM)),
			"ssl.keystore.type=PEM", "ssl.keystore.location=" + file([]byte(keyPEM+certificatePEM)),
		},
		"PEM on one line": {
			"ssl.truststore.certificates=" + strings.ReplaceAll(certificatePEM, "\n", " "),
			"ssl.keystore.certificate.chain=" + strings.ReplaceAll(certificatePEM, "\n", ""), "ssl.keystore.key=" + strings.ReplaceAll(keyPEM, "\n", " "),
		},
		"PKCS12": {
			"ssl.truststore.password=secret", "ssl.truststore.location=" + file(must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, "secret"))),
			"ssl.keystore.password=secret", "ssl.keystore.location=" + file(must(pkcs12.Modern.Encode(pair.PrivateKey, certificate, nil, "secret"))),
		},
		"JKS": {
			"ssl.truststore.password=secret", "ssl.truststore.location=" + file(javaBytes.Bytes()),
			"ssl.keystore.password=secret", "ssl.key.password=key-secret", "ssl.keystore.location=" + file(javaBytes.Bytes()),
		},
	}
	for name, pairs := range stores {
		if err := handshake(t, server, "127.0.0.1", pairs...); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	err := handshake(t, server, "127.0.0.1", append(stores["JKS"], "ssl.truststore.password=mistyped")...)
	if err == nil || !strings.Contains(err.Error(), "ssl.truststore.password") || strings.Contains(err.Error(), "mistyped") {
		t.Errorf("a wrong password gave %v", err)
	}

	const anyHost = "ssl.endpoint.identification.algorithm="
	trusting := stores["PEM files"]
	if err := handshake(t, server, "other.invalid", append(trusting, anyHost)...); err != nil {
		t.Errorf("with the host name unchecked: %v", err)
	}
	for name, err := range map[string]error{
		"another host's certificate":                  handshake(t, server, "other.invalid", trusting...),
		"an unknown authority, with no host checking": handshake(t, server, "127.0.0.1", anyHost, trusting[2], trusting[3]),
	} {
		if _, refused := errors.AsType[*tls.CertificateVerificationError](err); !refused {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestSASLCredentials(t *testing.T) {
	const module = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
	for _, test := range []struct {
		pairs []string
		first string // how the client's first message starts
	}{
		{[]string{"sasl.mechanism=PLAIN", module + `username="ann" password="a \"b\";username=c";`}, "\x00ann\x00a \"b\";username=c"},
		{[]string{"sasl.mechanism=plain", module + `password='x' username = bob;`}, "\x00bob\x00x"},
		{[]string{"sasl.mechanism=SCRAM-SHA-512", "sasl.username=cy", "sasl.password=x"}, "n,,n=cy,r="},
	} {
		properties := must(props.Load("", test.pairs))
		mechanism := saslMechanism(properties)
		_, first, err := mechanism.Authenticate(t.Context(), "")
		if err != nil || properties.Err() != nil || !strings.HasPrefix(string(first), test.first) ||
			!strings.EqualFold("sasl.mechanism="+mechanism.Name(), test.pairs[0]) {
			t.Errorf("%v: %s sends %q; errors %v, %v", test.pairs, mechanism.Name(), first, err, properties.Err())
		}
	}
	properties := must(props.Load("", []string{"sasl.mechanism=PLAIN", module + `password="hunter2";`}))
	saslMechanism(properties)
	if err := properties.Err(); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("an entry without a user gave %v", err)
	}
}

func TestStoppedBrokerIsNamedAtOnce(t *testing.T) {
	listener := must((&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	must(0, listener.Close())
	_, err := Connect(t.Context(), &cobra.Command{}, must(props.Load("", []string{"bootstrap.servers=" + address})))
	if err == nil || !strings.HasPrefix(err.Error(), "cannot reach a broker at "+address) || !strings.Contains(err.Error(), "weir serve") {
		t.Errorf("got %v", err)
	}
}

func TestAPasswordCrossesTheNetworkInTheClearOnlyByConsent(t *testing.T) {
	for _, c := range []struct {
		url, protocol, mechanism string
		allowed                  bool
	}{
		{"http://weir.test", "SASL_SSL", "PLAIN", false},
		{"http://weir.test", "SASL_PLAINTEXT", "SCRAM-SHA-256", false},
		{"http://weir.test", "SASL_PLAINTEXT", "PLAIN", true},
		{"https://weir.test", "SASL_SSL", "SCRAM-SHA-256", true},
		{"http://127.0.0.1:9192", "SASL_SSL", "SCRAM-SHA-256", true},
	} {
		properties := must(props.Load("", []string{"security.protocol=" + c.protocol, "sasl.mechanism=" + c.mechanism, "sasl.username=ann", "sasl.password=x"}))
		if _, err := SecureHTTP(properties, httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.url, nil)); (err == nil) != c.allowed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
