package certs

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
)

const oidRSAPSS = "1.2.840.113549.1.1.10"

// unservableKeys names the kinds of key with which Java can sign a handshake and Go's TLS cannot.
var unservableKeys = map[string]string{
	"1.2.840.10040.4.1": "a DSA key",
	oidRSAPSS:           "an RSASSA-PSS key",
	"1.3.101.113":       "an Ed448 key",
	"1.2.840.10045.2.1": otherCurve,
}

const otherCurve = "an EC key on a curve other than P-256, P-384 and P-521"

func errUnservable(kind string) error {
	return fmt.Errorf("its key is %s, which Weir's TLS cannot sign with; make an RSA, EC or Ed25519 key, as with "+
		"'keytool -genkeypair -keyalg RSA', and have your authority sign it. The authority and the clients need no change", kind)
}

// parseKey refuses a key with which every handshake would fail.
func parseKey(der []byte) (crypto.Signer, error) {
	const leastRSABits = 1024
	key, err := decodeKey(der)
	switch key := key.(type) {
	case *rsa.PrivateKey:
		if key.N.BitLen() < leastRSABits {
			return nil, errUnservable(fmt.Sprintf("an RSA key of %d bits", key.N.BitLen()))
		}
	case *ecdsa.PrivateKey:
		if key.Curve == elliptic.P224() {
			return nil, errUnservable(otherCurve)
		}
	}
	if signer, signs := key.(crypto.Signer); signs {
		return signer, nil
	}
	info, _ := parseBER(der) // what is no key names no algorithm
	if algorithm := info.at(1, 0).oid(); algorithm != "" {
		return nil, errUnservable(cmp.Or(unservableKeys[algorithm], "of the algorithm "+algorithm))
	}
	return nil, fmt.Errorf("its key cannot be read: %w", err)
}

func decodeKey(der []byte) (any, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return x509.ParsePKCS8PrivateKey(der)
}

// parseCertificate also reads an authority's RSASSA-PSS key. Go leaves that out, though it can check the signatures.
func parseCertificate(der []byte) (*x509.Certificate, error) {
	certificate, err := x509.ParseCertificate(der)
	if err != nil || certificate.PublicKey != nil {
		return certificate, err
	}
	info, err := parseBER(certificate.RawSubjectPublicKeyInfo)
	bits := info.at(1).content()
	if info.at(0, 0).oid() != oidRSAPSS || len(bits) == 0 {
		return certificate, err
	}
	key, err := x509.ParsePKCS1PublicKey(bits[1:]) // the first byte counts the unused bits
	certificate.PublicKey, certificate.PublicKeyAlgorithm = key, x509.RSA
	return certificate, err
}
