package certs

import (
	"crypto/hmac"
	"errors"
	"slices"
)

// PKCS12 is read here because the libraries take only stores of one shape: one key with its certificate first, or
// certificates alone. Java's have several keys, authorities beside them, and any order.

const (
	oidData          = "1.2.840.113549.1.7.1"
	oidEncryptedData = "1.2.840.113549.1.7.6"
	oidKeyBag        = "1.2.840.113549.1.12.10.1.1"
	oidHiddenKeyBag  = "1.2.840.113549.1.12.10.1.2"
	oidCertBag       = "1.2.840.113549.1.12.10.1.3"
	oidLocalKeyID    = "1.2.840.113549.1.9.21"
	oidTrustedByJava = "2.16.840.1.113894.746875.1.1"
	oidPBMAC1        = "1.2.840.113549.1.5.14"
)

// isPKCS12 looks for a long ASN.1 sequence, with which no text begins.
func isPKCS12(data []byte) bool {
	const tagSequence = 0x30
	return len(data) > 1 && data[0] == tagSequence && data[1] >= 0x80 && data[1] <= 0x84
}

func readPKCS12(data []byte, password string) (found entries, err error) {
	const version = 3
	store, err := parseBER(data)
	if err != nil {
		return found, err
	}
	if store.at(0).integer() != version || store.at(1, 0).oid() != oidData {
		return found, errors.New("it is binary, and no PKCS12 store; if it is a certificate, 'openssl x509 -inform DER' makes PEM of it")
	}
	signed := store.at(1, 1).content()
	// As in Java, a store that is opened without a password is not checked.
	if mac := store.at(2); mac.isSequence() && password != "" {
		if err := checkMAC(mac, password, signed); err != nil {
			return found, err
		}
	}
	safes, err := parseBER(signed)
	if err != nil {
		return found, err
	}
	for _, safe := range safes.children() {
		bags, err := openSafe(safe, password)
		if err != nil {
			return found, err
		}
		for _, bag := range bags.children() {
			found.addBag(bag)
		}
	}
	if len(found.trusted) == 0 && len(found.keys) == 0 {
		found.trusted = found.certificates // OpenSSL marks none
	}
	return found, nil
}

func checkMAC(mac element, password string, signed []byte) error {
	algorithm, want := mac.at(0, 0), mac.at(0, 1).content()
	usesPBKDF2 := algorithm.at(0).oid() == oidPBMAC1
	digest := algorithm.at(0).oid()
	if usesPBKDF2 {
		digest = algorithm.at(1, 1, 0).oid()
	}
	newHash := hashes[digest]
	if newHash == nil {
		return errUnsupported(digest)
	}
	iterations, err := iterationsOf(mac.at(2))
	if err != nil {
		return err
	}
	var key []byte
	if usesPBKDF2 {
		const maxKeyBytes = 128
		derivation := algorithm.at(1, 0)
		key, err = derivePBKDF2(derivation, password, int(min(derivation.at(1, 2).integer(), maxKeyBytes)))
		if err != nil {
			return err
		}
	} else {
		key = derivePKCS12(newHash, purposeMAC, password, mac.at(1).content(), iterations, newHash().Size())
	}
	got := hmac.New(newHash, key)
	got.Write(signed)
	if !hmac.Equal(got.Sum(nil), want) {
		return errWrongPassword
	}
	return nil
}

// openSafe returns the sequence of bags in one part of a store.
func openSafe(safe element, password string) (element, error) {
	switch kind := safe.at(0).oid(); kind {
	case oidData:
		return parseBER(safe.at(1).content())
	case oidEncryptedData:
		encrypted := safe.at(1, 0, 1)
		plain, err := decrypt(encrypted.at(1), password, encrypted.at(2).content())
		if err != nil {
			return absent(), err
		}
		return parseBER(plain)
	default:
		return absent(), errUnsupported(kind)
	}
}

// addBag skips what TLS has no use for, such as a secret key.
func (e *entries) addBag(bag element) {
	value := bag.at(1, 0)
	switch bag.at(0).oid() {
	case oidKeyBag:
		e.keys = append(e.keys, storedKey{encoded: value.Bytes()})
	case oidHiddenKeyBag:
		e.keys = append(e.keys, storedKey{encoded: value.Bytes(), encrypted: true})
	case oidCertBag:
		has := func(oid string) bool {
			return slices.ContainsFunc(bag.at(2).children(), func(attribute element) bool { return attribute.at(0).oid() == oid })
		}
		certificate := value.at(1).content()
		if has(oidLocalKeyID) {
			// It is a key's own, and so comes before any older certificate of that key.
			e.certificates = slices.Insert(e.certificates, 0, certificate)
		} else {
			e.certificates = append(e.certificates, certificate)
		}
		// Java trusts a key's own certificate, and not the rest of its chain.
		if has(oidTrustedByJava) || has(oidLocalKeyID) {
			e.trusted = append(e.trusted, certificate)
		}
	}
}
