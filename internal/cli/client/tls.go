package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
)

func tlsConfig(properties *props.Set) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: trustedRoots(properties)}
	if certificate, given := clientCertificate(properties); given {
		config.Certificates = []tls.Certificate{certificate}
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
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:])}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// trustedRoots returns nil, which stands for the system's roots, when no trust store is given.
func trustedRoots(properties *props.Set) *x509.CertPool {
	source, err := openStore(properties, "ssl.truststore", "certificates")
	if source.key == "" {
		return nil
	}
	var certificates []*x509.Certificate
	if err == nil {
		certificates, err = source.certificates()
	}
	if err == nil && len(certificates) == 0 {
		err = errors.New("it holds no certificate")
	}
	if err != nil {
		properties.Fail(source.key, "cannot be read as %s: %v; check it, ssl.truststore.type and ssl.truststore.password", source.format, err)
	}
	return poolOf(certificates)
}

func clientCertificate(properties *props.Set) (certificate tls.Certificate, given bool) {
	source, err := openStore(properties, "ssl.keystore", "certificate.chain", "key")
	if source.key == "" {
		return certificate, false
	}
	if err == nil {
		certificate, err = source.keyPair(properties.Text("ssl.key.password", source.password))
	}
	if err != nil {
		properties.Fail(source.key, "cannot be read as %s: %v; check it, ssl.keystore.type and the passwords", source.format, err)
	}
	return certificate, true
}

// openStore reads the file named by PREFIX.location, or else joins the PEM text of the PREFIX.INLINE properties. The
// store's key is empty if there is neither.
func openStore(properties *props.Set, prefix string, inline ...string) (store, error) {
	var source store
	for _, suffix := range inline {
		if key := prefix + "." + suffix; properties.Has(key) {
			source.key, source.format = key, formatPEM
			source.data = append(source.data, properties.Text(key, "")...)
			properties.Choice(prefix+".type", formatPEM)
		}
	}
	if source.key != "" || !properties.Has(prefix+".location") {
		return source, nil
	}
	source.key = prefix + ".location"
	source.format = properties.Choice(prefix+".type", formatJKS, formatPKCS12, formatPEM)
	source.password = properties.Text(prefix+".password", "")
	var err error
	source.data, err = command.ReadFile(strings.TrimSpace(properties.Text(source.key, "")))
	return source, err
}
