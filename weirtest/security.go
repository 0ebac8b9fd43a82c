package weirtest

import (
	"crypto/tls"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/certs/testca"
)

// WithUser adds a user, and has every client authenticate with SASL: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
// The Broker's own methods need no credentials.
func WithUser(name, password string) Option {
	return Option{func(b *Broker) {
		b.options.Users = append(b.options.Users, cluster.User{Name: name, Password: password})
	}}
}

// WithTLS serves TLS, over HTTP too, with a certificate for loopback from an authority of the test's own.
// See [Broker.TLSConfig] and [Broker.AuthorityFile].
func WithTLS() Option {
	return Option{func(b *Broker) {
		if b.authority == nil {
			b.authority = testca.New(b.t)
		}
	}}
}

// WithMutualTLS is [WithTLS] where clients must show a certificate. See [Broker.TLSConfigFor] and [Broker.CertificateFile].
func WithMutualTLS() Option {
	return Option{func(b *Broker) {
		WithTLS().apply(b)
		b.mutualTLS = true
	}}
}

// secure puts the settings that the options call for before the test's own, which so beat them.
func (b *Broker) secure() {
	var settings []config.Assignment
	set := func(name, value string) { settings = append(settings, config.Assignment{Name: name, Value: value}) }
	protocol := "PLAINTEXT"
	if b.authority != nil {
		protocol = "SSL"
		set(config.KeyStoreLocation.Name(), b.authority.Issue("localhost").File)
		set(config.HTTPOverTLS.Name(), "true")
	}
	if len(b.options.Users) > 0 {
		protocol = "SASL_" + protocol
	}
	if b.mutualTLS {
		set(config.TrustStoreLocation.Name(), b.authority.File)
		set(config.ClientAuth.Name(), config.ClientAuthRequired)
		set("listener.name.sasl_ssl."+config.ClientAuth.Name(), config.ClientAuthRequired)
	}
	if protocol != "PLAINTEXT" {
		set("listeners", protocol+"://"+b.options.Listen)
	}
	b.options.Settings = append(settings, b.options.Settings...)
}

func (b *Broker) needAuthority() *testca.Authority {
	b.t.Helper()
	if b.authority == nil {
		b.t.Fatalf("weirtest: the broker has no certificates; start it WithTLS or WithMutualTLS")
	}
	return b.authority
}

// TLSConfig is for a client that trusts the broker, and shows no certificate.
func (b *Broker) TLSConfig() *tls.Config {
	b.t.Helper()
	return b.needAuthority().ClientConfig()
}

// TLSConfigFor is for a client that shows a certificate, whose principal is User:CN=name.
func (b *Broker) TLSConfigFor(name string) *tls.Config {
	b.t.Helper()
	authority := b.needAuthority()
	return authority.ClientConfig(authority.Issue(name))
}

// AuthorityFile is the path of a PEM file with the certificate that a client must trust.
func (b *Broker) AuthorityFile() string {
	b.t.Helper()
	return b.needAuthority().File
}

// CertificateFile is the path of a PEM file with a key and its certificate, whose principal is User:CN=name.
func (b *Broker) CertificateFile(name string) string {
	b.t.Helper()
	return b.needAuthority().Issue(name).File
}
