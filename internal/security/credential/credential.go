// Package credential is the form in which a password is kept: the salted keys of SCRAM (RFC 5802),
// from which neither the password nor a client's proof of it can be made.
package credential

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
)

// Mechanism is a variant of SCRAM. The numbers are Kafka's, and are stored.
type Mechanism int8

// The mechanisms.
const (
	SHA256 Mechanism = 1
	SHA512 Mechanism = 2
)

// Mechanisms lists them all.
var Mechanisms = []Mechanism{SHA256, SHA512}

// Kafka's bounds on how often a password is hashed.
const MinIterations, MaxIterations = 4096, 16384

// Named returns the mechanism that has this SASL name.
func Named(name string) (Mechanism, bool) {
	for _, m := range Mechanisms {
		if m.String() == name {
			return m, true
		}
	}
	return 0, false
}

// Known tells whether m is one of [Mechanisms]. Only those can hash.
func (m Mechanism) Known() bool { return m == SHA256 || m == SHA512 }

func (m Mechanism) String() string {
	switch m {
	case SHA256:
		return "SCRAM-SHA-256"
	case SHA512:
		return "SCRAM-SHA-512"
	default:
		return "UNKNOWN"
	}
}

// NewHash returns the mechanism's hash function.
func (m Mechanism) NewHash() hash.Hash {
	if m == SHA256 {
		return sha256.New()
	}
	return sha512.New()
}

// SaltPassword hashes a password as it is. Kafka's clients do not normalise one, though SCRAM asks for that.
func (m Mechanism) SaltPassword(password string, salt []byte, iterations int32) ([]byte, error) {
	return pbkdf2.Key(m.NewHash, password, salt, int(iterations), m.NewHash().Size())
}

func (m Mechanism) sign(key []byte, text string) []byte {
	mac := hmac.New(m.NewHash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Credential is what one mechanism needs to check one password.
type Credential struct {
	Mechanism                  Mechanism
	Iterations                 int32
	Salt, StoredKey, ServerKey []byte
}

// FromSalted derives a credential from the result of [Mechanism.SaltPassword].
func FromSalted(m Mechanism, salted, salt []byte, iterations int32) Credential {
	stored := m.NewHash()
	stored.Write(m.sign(salted, "Client Key"))
	return Credential{Mechanism: m, Iterations: iterations, Salt: salt, StoredKey: stored.Sum(nil), ServerKey: m.sign(salted, "Server Key")}
}

// FromPassword derives a credential with the fewest iterations, which is Kafka's default.
func FromPassword(m Mechanism, password string, salt []byte) (Credential, error) {
	salted, err := m.SaltPassword(password, salt, MinIterations)
	return FromSalted(m, salted, salt, MinIterations), err
}

// Matches tells whether c was derived from the password. It takes milliseconds.
func (c Credential) Matches(password string) bool {
	salted, err := c.Mechanism.SaltPassword(password, c.Salt, c.Iterations)
	return err == nil && hmac.Equal(FromSalted(c.Mechanism, salted, c.Salt, c.Iterations).StoredKey, c.StoredKey)
}
