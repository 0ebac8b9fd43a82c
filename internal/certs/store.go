// Package certs reads key stores and trust stores, in PEM, PKCS12 and JKS, and makes TLS
// configurations that follow their files.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/weirmq/weir/internal/textfile"
)

const maxFileBytes = 8 << 20

// Store says where certificates, or a certificate and its key, are.
type Store struct {
	// File is in any of the formats.
	File string
	// Text is PEM. It beats File.
	Text string
	// KeyFile holds a PEM key that the others lack.
	KeyFile string
	// Password opens PKCS12 and JKS. KeyPassword is for a JKS key that has its own.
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

// KeyPair reads a key store.
func (s Store) KeyPair() (tls.Certificate, error) {
	read, err := s.read()
	if err != nil {
		return tls.Certificate{}, err
	}
	return read.keyPair()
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
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	return string(data), err
}

// The format goes by the first bytes, as in Java: keytool writes PKCS12 even to a file named .jks.
func (c content) isJKS() bool { return strings.HasPrefix(c.data, "\xfe\xed\xfe\xed") }

// isPKCS12 looks for a long ASN.1 sequence, with which no text begins.
func (c content) isPKCS12() bool {
	return len(c.data) > 1 && c.data[0] == 0x30 && c.data[1] >= 0x80 && c.data[1] <= 0x84
}

func (c content) loadJKS() (keystore.KeyStore, error) {
	loaded := keystore.New(keystore.WithOrderedAliases())
	return loaded, loaded.Load(strings.NewReader(c.data), []byte(c.Password))
}

var (
	pemBlock     = regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]+-----)([A-Za-z0-9+/=\s]*)(-----END [A-Z0-9 ]+-----)`)
	encryptedKey = regexp.MustCompile(`BEGIN ENCRYPTED|Proc-Type: *4,ENCRYPTED`)
)

// pemText puts back the line breaks that PEM loses when it is written within a properties file.
func (c content) pemText() ([]byte, error) {
	text, textErr := textfile.Decode([]byte(c.data))
	key, keyErr := textfile.Decode([]byte(c.key))
	if err := cmp.Or(textErr, keyErr); err != nil {
		return nil, fmt.Errorf("it is neither PKCS12 nor JKS, and as PEM it %w", err)
	}
	return []byte(pemBlock.ReplaceAllString(text+"\n"+key, "\n$1\n$2\n$3\n")), nil
}

func (c content) pool() (*x509.CertPool, error) {
	certificates, err := c.certificates()
	if err == nil && len(certificates) == 0 {
		err = errors.New("it holds no certificate")
	}
	return Pool(certificates), err
}

// Pool returns a pool of the certificates.
func Pool(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

func (c content) certificates() ([]*x509.Certificate, error) {
	var encoded []byte
	switch {
	case c.isPKCS12():
		return pkcs12.DecodeTrustStore([]byte(c.data), c.Password)
	case c.isJKS():
		loaded, err := c.loadJKS()
		if err != nil {
			return nil, err
		}
		for _, alias := range loaded.Aliases() {
			if entry, err := loaded.GetTrustedCertificateEntry(alias); err == nil {
				encoded = append(encoded, entry.Certificate.Content...)
			}
		}
	default:
		text, err := c.pemText()
		if err != nil {
			return nil, err
		}
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				encoded = append(encoded, block.Bytes...)
			}
		}
	}
	return x509.ParseCertificates(encoded)
}

func (c content) keyPair() (pair tls.Certificate, err error) {
	switch {
	case c.isPKCS12():
		return c.keyPairOfPKCS12()
	case c.isJKS():
		return c.keyPairOfJKS()
	}
	text, err := c.pemText()
	switch {
	case err != nil:
		return pair, err
	case encryptedKey.Match(text):
		return pair, errors.New("its key is encrypted, which only PKCS12 and JKS stores may be; 'openssl pkey' decrypts it")
	case !bytes.Contains(text, []byte("PRIVATE KEY-----")):
		return pair, errors.New("it holds no private key")
	}
	return tls.X509KeyPair(text, text)
}

func (c content) keyPairOfPKCS12() (tls.Certificate, error) {
	key, leaf, authorities, err := pkcs12.DecodeChain([]byte(c.data), c.Password)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair := tls.Certificate{PrivateKey: key, Certificate: [][]byte{leaf.Raw}, Leaf: leaf}
	for _, authority := range authorities {
		pair.Certificate = append(pair.Certificate, authority.Raw)
	}
	return pair, nil
}

func (c content) keyPairOfJKS() (pair tls.Certificate, err error) {
	loaded, err := c.loadJKS()
	if err != nil {
		return pair, err
	}
	for _, alias := range loaded.Aliases() {
		if !loaded.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := loaded.GetPrivateKeyEntry(alias, []byte(cmp.Or(c.KeyPassword, c.Password)))
		if err != nil || len(entry.CertificateChain) == 0 {
			return pair, cmp.Or(err, errors.New("its key has no certificate"))
		}
		for _, certificate := range entry.CertificateChain {
			pair.Certificate = append(pair.Certificate, certificate.Content)
		}
		if pair.Leaf, err = x509.ParseCertificate(pair.Certificate[0]); err == nil {
			pair.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		}
		return pair, err
	}
	return pair, errors.New("it holds no private key")
}
