package certs

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

// entries is what a store of any format holds. Certificates are in DER.
type entries struct {
	keys []storedKey
	// certificates serve the keys that have no chain of their own.
	certificates [][]byte
	trusted      [][]byte
}

type storedKey struct {
	encoded   []byte
	encrypted bool
	// chain is nil where the format does not say which certificates go with a key.
	chain [][]byte
}

// Pool returns a pool of the certificates.
func Pool(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// parseCertificates leaves out those that Go cannot use, unless that is all of them: a copy of Java's cacerts has a few.
func parseCertificates(encoded [][]byte) ([]*x509.Certificate, error) {
	var parsed []*x509.Certificate
	failure := errors.New("it holds no certificate")
	for _, der := range encoded {
		certificate, err := parseCertificate(der)
		if err != nil {
			failure = err
			continue
		}
		parsed = append(parsed, certificate)
	}
	if len(parsed) == 0 {
		return nil, failure
	}
	return parsed, nil
}

// keyPairs returns each key that can be used, with its chain. A key without a certificate of its own fails them all.
func (e entries) keyPairs(passwords ...string) ([]tls.Certificate, error) {
	var pairs []tls.Certificate
	var unusable error
	for _, stored := range e.keys {
		key, err := stored.open(passwords)
		if err != nil {
			unusable = cmp.Or(unusable, err)
			continue
		}
		chain, err := e.chainOf(stored, key)
		if err != nil {
			return nil, err
		}
		pair := tls.Certificate{PrivateKey: key, Leaf: chain[0]}
		for _, certificate := range chain {
			pair.Certificate = append(pair.Certificate, certificate.Raw)
		}
		pairs = append(pairs, pair)
	}
	if len(pairs) == 0 {
		return nil, cmp.Or(unusable, errors.New("it holds no private key"))
	}
	return pairs, nil
}

// open tries each password.
func (k storedKey) open(passwords []string) (crypto.Signer, error) {
	if !k.encrypted {
		return parseKey(k.encoded)
	}
	info, err := parseBER(k.encoded)
	if err != nil {
		return nil, err
	}
	for _, password := range passwords {
		plain, err := decrypt(info.at(0), password, info.at(1).content())
		if err != nil && !errors.Is(err, errWrongPassword) {
			return nil, err
		}
		// One wrong password in a few hundred gives the right padding, and RC4 has none. Only the right one gives an algorithm too.
		if decrypted, _ := parseBER(plain); decrypted.at(1, 0).oid() != "" {
			return parseKey(plain)
		}
	}
	return nil, errors.New("its key is encrypted, and the password for it is missing or wrong")
}

// chainOf puts the key's own certificate first, wherever the store has it.
func (e entries) chainOf(stored storedKey, key crypto.Signer) ([]*x509.Certificate, error) {
	encoded := stored.chain
	if encoded == nil {
		encoded = e.certificates
	}
	others, err := parseCertificates(encoded)
	if err != nil {
		return nil, err
	}
	var chain []*x509.Certificate
	next := slices.IndexFunc(others, func(certificate *x509.Certificate) bool {
		public, comparable := key.Public().(interface{ Equal(crypto.PublicKey) bool })
		return comparable && public.Equal(certificate.PublicKey)
	})
	if next < 0 {
		return nil, errors.New("its private key does not match any of its certificates")
	}
	for next >= 0 {
		last := others[next]
		chain = append(chain, last)
		others = slices.DeleteFunc(others, last.Equal)
		next = slices.IndexFunc(others, func(issuer *x509.Certificate) bool { return bytes.Equal(issuer.RawSubject, last.RawIssuer) })
	}
	if stored.chain != nil {
		chain = append(chain, others...) // such as a second path, by a cross-signed authority
	}
	return chain, nil
}
