package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/cli/props"
	"github.com/weirmq/weir/internal/security/certs"
)

// tlsSettings is what the ssl. properties say.
type tlsSettings struct {
	roots       *x509.CertPool // nil for the system's
	certificate *tls.Certificate
	checksHost  bool
}

func readTLSSettings(properties *props.Set) tlsSettings {
	const hostCheck = "ssl.endpoint.identification.algorithm"
	settings := tlsSettings{roots: trustedRoots(properties)}
	if certificate, given := clientCertificate(properties); given {
		settings.certificate = &certificate
	}
	settings.checksHost = properties.Text(hostCheck, "https") != "" && properties.Choice(hostCheck, "https", "none") != "none"
	return settings
}

// configFor returns the configuration for a connection to a host.
func (s tlsSettings) configFor(host string) *tls.Config {
	config := &tls.Config{
		MinVersion: tls.VersionTLS12,
		// Go has one switch for its checks of the chain and of the host, and Kafka's clients check the host otherwise.
		InsecureSkipVerify: true, // VerifyConnection makes both checks
		VerifyConnection: func(state tls.ConnectionState) error {
			// The state has no name for an IP address.
			if err := s.verify(state.PeerCertificates, cmp.Or(state.ServerName, host)); err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			return nil
		},
	}
	if s.certificate != nil {
		// Go would withhold one from an authority that the broker does not name, and the broker then say that none came.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return s.certificate, nil }
	}
	return config
}

// dialer returns a function that connects to a broker, within the timeout.
func (s tlsSettings) dialer(timeout time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(address) // the dial reports a bad address
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: timeout}, Config: s.configFor(host)}
		return dialer.DialContext(ctx, network, address)
	}
}

// verify judges a broker's certificates as Java does. One that lists no DNS name is for the host in its common name,
// which Go ignores. That is all the name that a certificate has, if keytool made it without -ext.
func (s tlsSettings) verify(presented []*x509.Certificate, host string) error {
	if len(presented) == 0 {
		return errors.New("the broker sent no certificate")
	}
	leaf := *presented[0]
	chains, err := leaf.Verify(x509.VerifyOptions{Roots: s.roots, Intermediates: certs.Pool(presented[1:])})
	if err != nil || !s.checksHost {
		return err
	}
	// Verify has held neither the common name nor what a partial wildcard stands for to an authority's constraints on names.
	if slices.ContainsFunc(chains[0], constrainsNames) {
		return leaf.VerifyHostname(host)
	}
	if len(leaf.DNSNames) == 0 {
		leaf.DNSNames = []string{leaf.Subject.CommonName}
	}
	if slices.ContainsFunc(leaf.DNSNames, func(name string) bool { return wildcardCovers(name, host) }) {
		return nil
	}
	return leaf.VerifyHostname(host)
}

// wildcardCovers tells whether a name such as kafka-*.example.com is for a host. Go takes a star only as the whole first label.
func wildcardCovers(name, host string) bool {
	pattern, domain, _ := strings.Cut(strings.ToLower(name), ".")
	label, hostDomain, _ := strings.Cut(strings.ToLower(strings.TrimSuffix(host, ".")), ".")
	if domain == "" || domain != hostDomain || net.ParseIP(host) != nil || strings.ContainsAny(pattern, `?[\`) {
		return false
	}
	matches, _ := path.Match(pattern, label) // stars alone make no bad pattern
	return matches
}

func constrainsNames(authority *x509.Certificate) bool {
	return len(authority.PermittedDNSDomains) > 0 || len(authority.ExcludedDNSDomains) > 0
}

// trustedRoots returns nil, which stands for the system's roots, when no trust store is given.
func trustedRoots(properties *props.Set) *x509.CertPool {
	store, key := storeOf(properties, "ssl.truststore", "ssl.ca.location", "certificates")
	if !store.Given() {
		return nil
	}
	roots, err := store.Certificates()
	if err != nil {
		properties.Fail(key, "cannot be used: %v; check it and ssl.truststore.password", err)
	}
	return roots
}

func clientCertificate(properties *props.Set) (certificate tls.Certificate, given bool) {
	store, key := storeOf(properties, "ssl.keystore", "ssl.certificate.location", "certificate.chain", "key")
	if !store.Given() {
		return certificate, false
	}
	store.KeyFile, store.KeyPassword = strings.TrimSpace(properties.Text("ssl.key.location", "")), properties.Text("ssl.key.password", "")
	certificate, err := store.KeyPair()
	if err != nil {
		properties.Fail(key, "cannot be used: %v; check it and the passwords, and give a key in a file of its own as ssl.key.location", err)
	}
	return certificate, true
}

// storeOf finds a store, and the property that gives it: the PEM text of the PREFIX.INLINE properties,
// or else the file at PREFIX.location, or at librdkafka's name for that.
func storeOf(properties *props.Set, prefix, otherName string, inline ...string) (store certs.Store, key string) {
	for _, name := range []string{otherName, prefix + ".location"} {
		if file := strings.TrimSpace(properties.Text(name, "")); file != "" {
			store.File, key = file, name
		}
	}
	for _, suffix := range inline {
		if text := properties.Text(prefix+"."+suffix, ""); text != "" {
			store.Text, key = store.Text+text, prefix+"."+suffix
		}
	}
	properties.Choice(prefix+".type", "JKS", "JCEKS", "PKCS12", "PEM") // only checked: the content tells the format
	store.Password = properties.Text(prefix+".password", "")
	return store, key
}
