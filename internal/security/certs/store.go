// Package certs reads key stores and trust stores, in PEM, PKCS12, JKS and JCEKS, and makes TLS
// configurations that follow their files, or that rest on a shared secret.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/weirmq/weir/internal/base/textfile"
)

const maxFileMiB = 8

// Store says where certificates, or a certificate and its key, are.
type Store struct {
	// File is in any of the formats.
	File string
	// Text is PEM. It beats File.
	Text string
	// KeyFile holds a PEM key that the others lack.
	KeyFile string
	// Password opens a store that is not PEM. KeyPassword is for a key that has its own.
	Password, KeyPassword string
}

// Given tells whether the store names anything.
func (s Store) Given() bool { return s.File != "" || s.Text != "" }

// Certificates reads a trust store.
func (s Store) Certificates() (*x509.CertPool, error) {
	read, err := s.read()
	if err != nil {
		return nil, err
	}
	return read.pool()
}

// KeyPair reads a key store, and returns its first key.
func (s Store) KeyPair() (tls.Certificate, error) {
	read, err := s.read()
	if err != nil {
		return tls.Certificate{}, err
	}
	pairs, err := read.keyPairs()
	if err != nil {
		return tls.Certificate{}, err
	}
	return pairs[0], nil
}

// content is a store as it was at one moment.
type content struct {
	Store
	data, key string
}

func (s Store) read() (read content, err error) {
	read = content{Store: s, data: s.Text}
	if s.Text == "" {
		read.data, err = readFile(s.File)
	}
	if err == nil {
		read.key, err = readFile(s.KeyFile)
	}
	return read, err
}

func readFile(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	data, err := textfile.ReadFile(os.Open, path, maxFileMiB)
	return string(data), err
}

// entries goes by the first bytes, as Java does: keytool writes PKCS12 even to a file named .jks.
func (c content) entries() (entries, error) {
	switch data := []byte(c.data); {
	case isPKCS12(data):
		return readPKCS12(data, c.Password)
	case isJKS(data):
		return readJKS(data, c.Password)
	default:
		return readPEM(data, []byte(c.key))
	}
}

func (c content) pool() (*x509.CertPool, error) {
	found, err := c.entries()
	if err != nil {
		return nil, err
	}
	trusted, err := parseCertificates(found.trusted)
	return Pool(trusted), err
}

func (c content) keyPairs() ([]tls.Certificate, error) {
	found, err := c.entries()
	if err != nil {
		return nil, err
	}
	return found.keyPairs(c.KeyPassword, c.Password)
}
