package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/weirmq/weir/internal/textfile"
)

const (
	formatJKS    = "JKS"
	formatPKCS12 = "PKCS12"
	formatPEM    = "PEM"
)

// store is the content of a trust store or key store.
type store struct {
	key      string // the property that gave it
	format   string
	password string
	data     []byte
}

// isJKS goes by the file's first bytes, as Java does: keytool writes PKCS12 even to a file named .jks.
func (s store) isJKS() bool { return bytes.HasPrefix(s.data, []byte{0xfe, 0xed, 0xfe, 0xed}) }

func (s store) loadJKS() (keystore.KeyStore, error) {
	loaded := keystore.New(keystore.WithOrderedAliases())
	return loaded, loaded.Load(bytes.NewReader(s.data), []byte(s.password))
}

var pemBlock = regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]+-----)([A-Za-z0-9+/=\s]*)(-----END [A-Z0-9 ]+-----)`)

// pemText puts back the line breaks that PEM loses when it is written within a properties file.
func (s store) pemText() ([]byte, error) {
	text, err := textfile.Decode(s.data)
	if strings.Contains(text, "ENCRYPTED") {
		return nil, errors.New("its key is encrypted, which only PKCS12 and JKS stores may be")
	}
	return []byte(pemBlock.ReplaceAllString(text, "\n$1\n$2\n$3\n")), err
}

func (s store) certificates() ([]*x509.Certificate, error) {
	var encoded []byte
	switch {
	case s.format == formatPEM:
		text, err := s.pemText()
		if err != nil {
			return nil, err
		}
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				encoded = append(encoded, block.Bytes...)
			}
		}
	case s.isJKS():
		loaded, err := s.loadJKS()
		if err != nil {
			return nil, err
		}
		for _, alias := range loaded.Aliases() {
			if entry, err := loaded.GetTrustedCertificateEntry(alias); err == nil {
				encoded = append(encoded, entry.Certificate.Content...)
			}
		}
	default:
		return pkcs12.DecodeTrustStore(s.data, s.password)
	}
	return x509.ParseCertificates(encoded)
}

func (s store) keyPair(keyPassword string) (tls.Certificate, error) {
	switch {
	case s.format == formatPEM:
		text, err := s.pemText()
		if err != nil {
			return tls.Certificate{}, err
		}
		return tls.X509KeyPair(text, text)
	case s.isJKS():
		return s.keyPairOfJKS(keyPassword)
	}
	key, leaf, authorities, err := pkcs12.DecodeChain(s.data, s.password)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair := tls.Certificate{PrivateKey: key, Certificate: [][]byte{leaf.Raw}}
	for _, authority := range authorities {
		pair.Certificate = append(pair.Certificate, authority.Raw)
	}
	return pair, nil
}

func (s store) keyPairOfJKS(keyPassword string) (pair tls.Certificate, err error) {
	loaded, err := s.loadJKS()
	if err != nil {
		return pair, err
	}
	for _, alias := range loaded.Aliases() {
		if !loaded.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := loaded.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return pair, err
		}
		for _, certificate := range entry.CertificateChain {
			pair.Certificate = append(pair.Certificate, certificate.Content)
		}
		pair.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		return pair, err
	}
	return pair, errors.New("it holds no private key")
}
