// Package testca is a certificate authority that lasts for one test.
package testca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/security/certs"
)

// Authority signs certificates. Its methods fail the test on any error.
type Authority struct {
	// File holds the authority's certificate, as PEM.
	File string

	t   testing.TB
	own tls.Certificate
}

// Identity is a certificate and its key.
type Identity struct {
	Pair tls.Certificate
	// File holds both, as PEM.
	File string
}

// New returns an authority that nobody else has.
func New(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{t: t}
	a.own = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Weir test authority " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.File = a.write("authority.pem", &pem.Block{Type: "CERTIFICATE", Bytes: a.own.Leaf.Raw})
	return a
}

// Pool holds the authority's certificate.
func (a *Authority) Pool() *x509.CertPool { return certs.Pool([]*x509.Certificate{a.own.Leaf}) }

// Issue returns an identity whose subject is CN=name, good for a client and for a server on loopback.
func (a *Authority) Issue(name string) Identity {
	a.t.Helper()
	return a.IssueTo(pkix.Name{CommonName: name})
}

// IssueTo is [Authority.Issue] for any subject.
func (a *Authority) IssueTo(subject pkix.Name) Identity {
	a.t.Helper()
	pair := a.sign(&x509.Certificate{
		Subject: subject, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	})
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	a.check(err)
	return Identity{pair, a.write("identity.pem", &pem.Block{Type: "PRIVATE KEY", Bytes: key}, &pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw})}
}

// ClientConfig trusts the authority, and shows a certificate, if one is given, whichever authorities the server asks for.
func (a *Authority) ClientConfig(identity ...Identity) *tls.Config {
	config := &tls.Config{RootCAs: a.Pool(), MinVersion: tls.VersionTLS12}
	if len(identity) > 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &identity[0].Pair, nil }
	}
	return config
}

func (a *Authority) sign(template *x509.Certificate) tls.Certificate {
	a.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.check(err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	signer := a.own
	if signer.Leaf == nil {
		signer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	a.check(err)
	leaf, err := x509.ParseCertificate(der)
	a.check(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func (a *Authority) write(name string, blocks ...*pem.Block) string {
	a.t.Helper()
	var text []byte
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(block)...)
	}
	path := filepath.Join(a.t.TempDir(), name)
	a.check(os.WriteFile(path, text, 0o600))
	return path
}

func (a *Authority) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("making a certificate: %v", err)
	}
}
