package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"

	"github.com/weirmq/weir/internal/cli/props"
	"github.com/weirmq/weir/internal/security/certs"
)

func tlsConfig(properties *props.Set) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: trustedRoots(properties)}
	if certificate, given := clientCertificate(properties); given {
		// Go would withhold one from an authority that the broker does not name, and the broker then say that none came.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	const hostCheck = "ssl.endpoint.identification.algorithm"
	if properties.Text(hostCheck, "https") == "" || properties.Choice(hostCheck, "https", "none") == "none" {
		// Only the host name goes unchecked. Go has one switch for that and the chain, so the chain is checked here.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, config.RootCAs)
		}
	}
	return config
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("the broker sent no certificate")
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: certs.Pool(chain[1:])}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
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
		if path := strings.TrimSpace(properties.Text(name, "")); path != "" {
			store.File, key = path, name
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
