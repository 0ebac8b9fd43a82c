package sasl

import (
	"errors"
	"testing"

	"github.com/weirmq/weir/internal/security/credential"
)

// FuzzExchange holds that no pair of messages passes without the password, or fails in a way that a client cannot be told.
func FuzzExchange(f *testing.F) {
	f.Add(uint8(0), "\x00ann\x00guess", "")
	f.Add(uint8(1), "n,,n=ann,r=nonce", "c=biws,r=nonce,p=")
	f.Add(uint8(2), "p=tls-unique,a=bob,n=a=2Cn,r=", "c=,r=,p=AAAA")
	var credentials []credential.Credential
	for _, mechanism := range credential.Mechanisms {
		credentials = append(credentials, credential.FromSalted(mechanism, []byte("of no known password"), []byte("salt"), 1))
	}
	f.Fuzz(func(t *testing.T, choice uint8, first, second string) {
		mechanism := []string{Plain, "SCRAM-SHA-256", "SCRAM-SHA-512"}[choice%3]
		exchange := Begin(mechanism, func(string) []credential.Credential { return credentials })
		_, user, err := exchange.Step([]byte(first))
		if user == "" && err == nil {
			_, user, err = exchange.Step([]byte(second))
		}
		if failure, ok := errors.AsType[*Failure](err); user != "" || !ok || failure.Public == "" {
			t.Errorf("%s ended with the user %q and the error %v", mechanism, user, err)
		}
	})
}
