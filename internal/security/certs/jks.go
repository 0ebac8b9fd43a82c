package certs

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // the format's own
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// JKS is read here because the library for it knows no JCEKS, no password beyond Latin-1, and no trust store that is
// opened without its password.

// JKS and JCEKS differ in their first bytes, and in how a key is encrypted.
func isJKS(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")) || bytes.HasPrefix(data, []byte("\xce\xce\xce\xce"))
}

// The kinds of entry.
const (
	jksPrivateKey  = 1
	jksCertificate = 2
	jksSecretKey   = 3
)

// jksDigestSalt is part of the format.
const jksDigestSalt = "Mighty Aphrodite"

type jksReader struct {
	rest    cryptobyte.String
	version uint32
	broken  bool
}

func (r *jksReader) number() (n uint32) {
	r.broken = r.broken || !r.rest.ReadUint32(&n)
	return n
}

func (r *jksReader) take(size uint32) (taken []byte) {
	r.broken = r.broken || !r.rest.ReadBytes(&taken, int(size))
	return taken
}

func (r *jksReader) skipText() {
	r.broken = r.broken || !r.rest.ReadUint16LengthPrefixed(new(cryptobyte.String))
}

func (r *jksReader) certificate() []byte {
	if r.version > 1 {
		r.skipText() // its type
	}
	return r.take(r.number())
}

func readJKS(data []byte, password string) (found entries, err error) {
	const timestampBytes = 8
	r := &jksReader{rest: data}
	r.number() // the magic
	r.version = r.number()
	for count := r.number(); count > 0 && !r.broken; count-- {
		kind := r.number()
		r.skipText() // the alias
		r.take(timestampBytes)
		switch kind {
		case jksCertificate:
			found.trusted = append(found.trusted, r.certificate())
		case jksPrivateKey:
			key := storedKey{encoded: r.take(r.number()), encrypted: true}
			for length := r.number(); length > 0 && !r.broken; length-- {
				key.chain = append(key.chain, r.certificate())
			}
			found.keys = append(found.keys, key)
			// Java trusts a key's own certificate, and not the rest of its chain.
			found.trusted = append(found.trusted, key.chain[:min(len(key.chain), 1)]...)
		case jksSecretKey:
			r.skipSealedKey()
		default:
			r.broken = true
		}
	}
	signed := data[:len(data)-len(r.rest)]
	digest := r.take(sha1.Size)
	if r.broken {
		return found, errMalformed
	}
	// As in Java, a store that is opened without a password is not checked.
	if password != "" && !bytes.Equal(digest, repeatHash(sha1.New, slices.Concat(utf16Bytes(password), []byte(jksDigestSalt)), signed, 1)) {
		return found, errWrongPassword
	}
	return found, nil
}
