// Package sasl is the server's side of the mechanisms PLAIN and SCRAM, over stored credentials.
package sasl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xdg-go/scram"

	"github.com/weirmq/weir/internal/security/credential"
)

// Plain is the name of the mechanism that sends the password itself.
const Plain = "PLAIN"

// Directory returns a user's credentials, with the one that was set last at the end.
type Directory func(user string) []credential.Credential

// Exchange is one attempt to authenticate.
type Exchange interface {
	// Step answers the client's next message. It returns the user's name once that is
	// proven. It must not be called after that, or after an error, which is a *[Failure].
	Step(message []byte) (reply []byte, user string, err error)
}

// Failure is why an exchange ended. Neither text quotes a message, which may hold a password.
type Failure struct {
	// Public is for the client, in Kafka's words: applications and their tests match on them.
	Public string
	// Cause is for the operator. It names only a user that exists, since people mistake the name's field for the password's.
	Cause string
}

func (f *Failure) Error() string { return f.Cause }

// Begin starts an exchange for [Plain] or the name of a [credential.Mechanism].
func Begin(mechanism string, directory Directory) Exchange {
	m, isSCRAM := credential.Named(mechanism)
	if !isSCRAM {
		return plainExchange{directory}
	}
	exchange := &scramExchange{mechanism: m, directory: directory}
	server, _ := scram.HashGeneratorFcn(m.NewHash).NewServer(exchange.lookUp) // it has no way to fail
	exchange.conversation = server.NewConversation()
	return exchange
}

// CheckPassword goes by the credential that was set last, so that changing one mechanism's password retires the old one here.
func CheckPassword(directory Directory, user, password string) error {
	const public = "Authentication failed: Invalid username or password"
	credentials := directory(user)
	if len(credentials) == 0 {
		// An unknown name takes as long to refuse as a wrong password.
		credential.Credential{Mechanism: credential.SHA512, Iterations: credential.MinIterations}.Matches(password)
		return &Failure{public, "there is no such user"}
	}
	// HMAC pads its key with zeros, so a password with NULs at its end would pass for the one without.
	if !credentials[len(credentials)-1].Matches(password) || password == "" || strings.HasSuffix(password, "\x00") {
		return &Failure{public, wrongPassword(user)}
	}
	return nil
}

func wrongPassword(user string) string { return fmt.Sprintf("the password of %s is wrong", user) }

func checkAuthorizationID(id, user string) error {
	if id == "" || id == user {
		return nil
	}
	return &Failure{"Authentication failed: Client requested an authorization id that is different from username", user + " asked to act as another user"}
}

type plainExchange struct{ directory Directory }

func (e plainExchange) Step(message []byte) ([]byte, string, error) {
	fields := strings.Split(string(message), "\x00")
	if len(fields) != 3 {
		return nil, "", &Failure{fmt.Sprintf("Invalid SASL/PLAIN response: expected 3 tokens, got %d", len(fields)), "the message is not in the form of PLAIN"}
	}
	actAs := fields[0]
	user := fields[1]
	password := fields[2]
	if err := CheckPassword(e.directory, user, password); err != nil {
		return nil, "", err
	}
	if err := checkAuthorizationID(actAs, user); err != nil {
		return nil, "", err
	}
	return nil, user, nil
}

type scramExchange struct {
	mechanism    credential.Mechanism
	directory    Directory
	conversation *scram.ServerConversation
}

func (e *scramExchange) lookUp(user string) (scram.StoredCredentials, error) {
	credentials := e.directory(user)
	for _, c := range credentials {
		if c.Mechanism == e.mechanism {
			factors := scram.KeyFactors{Salt: string(c.Salt), Iters: int(c.Iterations)}
			return scram.StoredCredentials{KeyFactors: factors, StoredKey: c.StoredKey, ServerKey: c.ServerKey}, nil
		}
	}
	if len(credentials) > 0 {
		return scram.StoredCredentials{}, e.fail(fmt.Sprintf("%s has no %s credential", user, e.mechanism))
	}
	return scram.StoredCredentials{}, e.fail("there is no such user")
}

func (e *scramExchange) Step(message []byte) ([]byte, string, error) {
	// The library passes over extensions, and this one says that the name is not a user's.
	if slices.Contains(strings.Split(strings.ToLower(string(message)), ","), "tokenauth=true") {
		return nil, "", e.fail("it offered a delegation token, and Weir has none")
	}
	reply, err := e.conversation.Step(string(message))
	user := e.conversation.Username()
	if failure, ok := errors.AsType[*Failure](err); ok {
		return nil, "", failure
	}
	switch {
	case reply == scram.ErrInvalidProof:
		return nil, "", e.fail(wrongPassword(user))
	case reply == scram.ErrOtherError && user != "":
		return nil, "", e.fail(user + " sent a faulty nonce or proof, as librdkafka before 2.6.1 does")
	case err != nil:
		return nil, "", e.fail("the message is not in the form of SCRAM without channel binding")
	}
	if err := checkAuthorizationID(e.conversation.AuthzID(), user); err != nil {
		return nil, "", err
	}
	if !e.conversation.Valid() {
		return []byte(reply), "", nil
	}
	return []byte(reply), user, nil
}

func (e *scramExchange) fail(cause string) error {
	return &Failure{"Authentication failed during authentication due to invalid credentials with SASL mechanism " + e.mechanism.String(), cause}
}
