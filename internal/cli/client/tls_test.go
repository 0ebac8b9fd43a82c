package client

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/security/certs"
)

// signed returns a certificate from issuer or, if that is nil, from itself.
func signed(template x509.Certificate, issuer *tls.Certificate) *tls.Certificate {
	public, key, _ := ed25519.GenerateKey(nil) // it cannot fail
	template.NotAfter = time.Now().Add(time.Hour)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, public, issuer.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func TestAHostIsCheckedAsInJava(t *testing.T) {
	authority := func(name string, permitted ...string) *tls.Certificate {
		return signed(x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, PermittedDNSDomains: permitted}, nil)
	}
	trusted, constrained, unknown := authority("trusted"), authority("constrained", "other.invalid"), authority("unknown")
	settings := tlsSettings{roots: certs.Pool([]*x509.Certificate{trusted.Leaf, constrained.Leaf}), checksHost: true}
	for name, c := range map[string]struct {
		commonName string
		dnsNames   []string
		addresses  []net.IP
		issuer     *tls.Certificate
		host       string
		accepted   bool
	}{
		"the common name alone":        {commonName: "localhost", issuer: trusted, host: "localhost", accepted: true},
		"a DNS name":                   {dnsNames: []string{"localhost"}, issuer: trusted, host: "localhost", accepted: true},
		"an address":                   {addresses: []net.IP{{127, 0, 0, 1}}, issuer: trusted, host: "127.0.0.1", accepted: true},
		"another common name":          {commonName: "other.invalid", issuer: trusted, host: "localhost"},
		"no name":                      {issuer: trusted, host: "localhost"},
		"another address":              {addresses: []net.IP{{127, 0, 0, 2}}, issuer: trusted, host: "127.0.0.1"},
		"an address as a common name":  {commonName: "127.0.0.1", issuer: trusted, host: "127.0.0.1"},
		"a common name beside others":  {commonName: "localhost", dnsNames: []string{"other.invalid"}, issuer: trusted, host: "localhost"},
		"an authority for other names": {commonName: "localhost", issuer: constrained, host: "localhost"},
		"an unknown authority":         {commonName: "localhost", issuer: unknown, host: "localhost"},
	} {
		leaf := signed(x509.Certificate{Subject: pkix.Name{CommonName: c.commonName}, DNSNames: c.dnsNames, IPAddresses: c.addresses}, c.issuer)
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.TLS = &tls.Config{Certificates: []tls.Certificate{*leaf}}
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
		connection, err := settings.dialer(time.Minute)(t.Context(), "tcp4", net.JoinHostPort(c.host, port))
		if err == nil {
			connection.Close()
		}
		server.Close()
		if (err == nil) != c.accepted || err != nil && TLSAdvice(err) == "" {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// The verdicts are those of Java's HostnameChecker.
func TestAWildcardMayBePartOfTheFirstLabel(t *testing.T) {
	trusted := signed(x509.Certificate{Subject: pkix.Name{CommonName: "trusted"}, IsCA: true, BasicConstraintsValid: true}, nil)
	settings := tlsSettings{roots: certs.Pool([]*x509.Certificate{trusted.Leaf}), checksHost: true}
	for _, c := range []struct {
		name, host string
		accepted   bool
	}{
		{"kafka-*.example.test", "kafka-1.example.test", true},
		{"kafka-*.example.test", "KAFKA-1.Example.test", true},
		{"kafka*.example.test", "kafka.example.test", true},
		{"*-b*.example.test", "a-b1.example.test", true},
		{"*.example.test", "a.example.test", true},
		{"kafka-*.example.test", "other-1.example.test", false},
		{"kafka-*.example.test", "kafka-1.other.test", false},
		{"kafka-*.example.test", "kafka-1.b.example.test", false},
		{"*.example.test", "example.test", false},
		{"k?fka*.test", "kafka1.test", false},
		{"kafka*", "kafka1", false},
		{"*", "kafka", false},
		{"1*.0.0.1", "127.0.0.1", false},
	} {
		for place, template := range map[string]x509.Certificate{
			"common name": {Subject: pkix.Name{CommonName: c.name}},
			"DNS name":    {DNSNames: []string{c.name}},
		} {
			err := settings.verify([]*x509.Certificate{signed(template, trusted).Leaf}, c.host)
			if (err == nil) != c.accepted {
				t.Errorf("the %s %s gave %v for %s", place, c.name, err, c.host)
			}
		}
	}
}

func TestAWildcardReachesNoHostThatItsAuthorityExcludes(t *testing.T) {
	const host = "kafka-1.example.test"
	authority := signed(x509.Certificate{Subject: pkix.Name{CommonName: "a"}, IsCA: true, BasicConstraintsValid: true, ExcludedDNSDomains: []string{host}}, nil)
	settings := tlsSettings{roots: certs.Pool([]*x509.Certificate{authority.Leaf}), checksHost: true}
	leaf := signed(x509.Certificate{DNSNames: []string{"kafka-*.example.test"}}, authority).Leaf
	if settings.verify([]*x509.Certificate{leaf}, host) == nil {
		t.Error("the certificate was accepted")
	}
}
