package certs

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

// MinSecretBytes keeps out secrets that could be guessed. Whoever connects is shown a certificate, against which
// guesses can be tried at leisure.
const MinSecretBytes = 16

// Nodes of different releases must derive the same authority, so these never change.
const (
	secretSalt       = "weir cluster secret 1"
	secretIterations = 100_000
	secretAuthority  = "Weir cluster"
	secretHostName   = "node.weir.invalid"
)

// FromSecret returns a configuration, for either side of a connection, that admits only those who know the secret.
//
// The secret is stretched into the key of a certificate authority, which so is the same on every node. Each node signs
// a fresh key of its own with it. The rest is ordinary mutual TLS 1.3, and the secret itself is never sent.
func FromSecret(secret string) (*tls.Config, error) {
	if len(secret) < MinSecretBytes {
		return nil, fmt.Errorf("the cluster secret is shorter than %d bytes, and could be guessed; make one with 'openssl rand -hex 32'", MinSecretBytes)
	}
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(secretSalt), secretIterations, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	authority, err := certify(ed25519.NewKeyFromSeed(seed), nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: secretAuthority}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return nil, err
	}
	_, ownKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	own, err := certify(ownKey, &authority, &x509.Certificate{
		Subject: pkix.Name{CommonName: secretHostName}, DNSNames: []string{secretHostName},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, err
	}
	trusted := Pool([]*x509.Certificate{authority.Leaf})
	return &tls.Config{
		Certificates: []tls.Certificate{own}, ServerName: secretHostName, RootCAs: trusted,
		ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, nil
}

// certify makes a certificate that never expires, so that no clock matters. Without a signer it signs itself.
func certify(key ed25519.PrivateKey, signer *tls.Certificate, template *x509.Certificate) (tls.Certificate, error) {
	template.NotBefore = time.Unix(0, 0)
	template.NotAfter = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(encoded)
	return tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: leaf}, err
}
