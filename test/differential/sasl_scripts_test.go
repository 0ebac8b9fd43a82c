package differential

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/internal/security/credential"
	"github.com/weirmq/weir/test/differential/probe"
	"github.com/weirmq/weir/test/kafka"
)

var saslScripts = []func(*session){saslStates, saslPlain, saslSCRAM, scramCredentials, clientQuotas}

var saslDifferences = []*deliberate{
	{
		"Another request between SaslHandshake and the end of SASL", "ILLEGAL_SASL_STATE, and the connection closes", "the connection closes",
		anyOf(`^saslStates \(another request after the handshake\) ListGroups`),
	},
	{
		"The default of `sasl.server.max.receive.size`", "512 KiB", "16 KiB, as it has no Kerberos tickets or OAuth tokens to read",
		anyOf(`Configs\[sasl.server.max.receive.size\]\.Value`),
	},
}

func handshake(mechanism string) *kmsg.SASLHandshakeRequest {
	return &kmsg.SASLHandshakeRequest{Mechanism: mechanism}
}

func saslToken(token string) *kmsg.SASLAuthenticateRequest {
	return &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(token)}
}

const goodPlainToken = "\x00" + kafka.PlainUser + "\x00" + kafka.PlainPassword

// isServed records whether a connection still takes ordinary requests.
func isServed(client *probe.Client) {
	client.Send(new(kmsg.ListGroupsRequest), probe.Only("ErrorCode"))
}

// isOpen is isServed for a connection that may be on its way to a login, or closed.
func isOpen(client *probe.Client) { client.Send(askVersions(), probe.Only("ErrorCode")) }

func saslStates(s *session) {
	s.Case("a listener without SASL")
	s.EachVersion(kmsg.SASLHandshake, func(int16) { s.Expect(kerr.IllegalSaslState, handshake("PLAIN")) })
	s.EachVersion(kmsg.SASLAuthenticate, func(int16) { s.Expect(kerr.IllegalSaslState, saslToken(goodPlainToken)) })

	for _, mechanism := range []string{"GSSAPI", "plain", ""} {
		s.Case("the mechanism %q", mechanism)
		client := s.ConnectSASL("c")
		isOpen(client)
		client.Expect(kerr.UnsupportedSaslMechanism, handshake(mechanism))
		isOpen(client)
	}

	s.Case("no handshake")
	isServed(s.ConnectSASL("c"))
	s.ConnectSASL("c").Send(saslToken(goodPlainToken))

	s.Case("two handshakes")
	client := s.ConnectSASL("c")
	client.Must(handshake("PLAIN"))
	client.Send(handshake("PLAIN"))
	isOpen(client)

	s.Case("another request after the handshake")
	client.Must(handshake("PLAIN"))
	isServed(client)

	s.Case("a second login")
	client = s.ConnectSASL("c")
	client.Must(handshake("PLAIN"))
	client.Must(saslToken(goodPlainToken))
	client.Send(handshake("PLAIN"))
	client.Send(saslToken(goodPlainToken))
	isServed(client)
}

func saslPlain(s *session) {
	s.EachVersion(kmsg.SASLAuthenticate, func(int16) {
		for _, token := range []string{
			goodPlainToken, kafka.PlainUser + goodPlainToken, "other" + goodPlainToken,
			goodPlainToken + "x", goodPlainToken + "\x00", "\x00nobody\x00secret", "no separators",
		} {
			s.Case("the token %q", token)
			client := s.ConnectSASL("c")
			client.Must(handshake("PLAIN"))
			noteMessage(s, client.Send(saslToken(token)))
			isServed(client)
		}
	})
}

// noteMessage compares the words of a failed login, which applications match on.
func noteMessage(s *session, response kmsg.Response) {
	if message := response.(*kmsg.SASLAuthenticateResponse).ErrorMessage; message != nil && *message != "" {
		s.Note("message", *message)
	}
}

func upsert(user string, mechanism credential.Mechanism, iterations int32) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	salt := []byte("salt")
	salted, err := mechanism.SaltPassword("secret", salt, iterations)
	if err != nil {
		panic(err)
	}
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: int8(mechanism), Iterations: iterations, Salt: salt, SaltedPassword: salted}
}

func alterUsers(changes ...any) *kmsg.AlterUserSCRAMCredentialsRequest {
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	for _, change := range changes {
		if deletion, ok := change.(kmsg.AlterUserSCRAMCredentialsRequestDeletion); ok {
			request.Deletions = append(request.Deletions, deletion)
		} else {
			request.Upsertions = append(request.Upsertions, change.(kmsg.AlterUserSCRAMCredentialsRequestUpsertion))
		}
	}
	return request
}

func describeUsers(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	request := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	for _, name := range names {
		request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return request
}

func saslSCRAM(s *session) {
	ann, bob := s.Name("ann,=x"), s.Name("bob")
	s.Must(alterUsers(upsert(ann, credential.SHA256, 4096), upsert(bob, credential.SHA512, 5000)))
	for i, user := range []scram.Auth{
		{User: ann, Pass: "secret"}, {User: bob, Pass: "secret"}, {User: bob, Pass: "guess"}, {User: s.Name("nobody"), Pass: "secret"},
		{User: bob, Pass: "secret", Zid: bob}, {User: bob, Pass: "secret", Zid: "other"}, {User: bob, Pass: "secret", IsToken: true},
	} {
		for _, mechanism := range []sasl.Mechanism{user.AsSha256Mechanism(), user.AsSha512Mechanism()} {
			s.Case("user %d under %s", i, mechanism.Name())
			client := s.ConnectSASL("c")
			client.Must(handshake(mechanism.Name()))
			exchange, token, err := mechanism.Authenticate(context.Background(), "")
			for done := false; err == nil && !done; {
				response := client.Send(saslToken(string(token)), probe.Only("ErrorCode|SessionLifetimeMillis"))
				noteMessage(s, response)
				done, token, err = exchange.Challenge(response.(*kmsg.SASLAuthenticateResponse).SASLAuthBytes)
			}
			s.Note("the client accepts the broker's proof", err == nil)
			isServed(client)
		}
	}

	s.Case("a message that is not SCRAM")
	client := s.ConnectSASL("c")
	client.Must(handshake("SCRAM-SHA-256"))
	noteMessage(s, client.Expect(kerr.SaslAuthenticationFailed, saslToken("hello")))
}

func scramCredentials(s *session) {
	ann, bob := s.Name("ann"), s.Name("bob")
	remove := func(user string, mechanism credential.Mechanism) kmsg.AlterUserSCRAMCredentialsRequestDeletion {
		return kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: user, Mechanism: int8(mechanism)}
	}
	for _, step := range []struct {
		name    string
		changes []any
	}{
		{"nothing", nil},
		{"two users", []any{upsert(ann, credential.SHA512, 4096), upsert(bob, credential.SHA256, 16384)}},
		{"a second mechanism", []any{upsert(ann, credential.SHA256, 5000)}},
		{"a replacement beside too few iterations", []any{upsert(ann, credential.SHA256, 6000), upsert(bob, credential.SHA256, 4095)}},
		{"too many iterations", []any{upsert(bob, credential.SHA256, 16385)}},
		{"no name, and unknown mechanisms", []any{upsert("", credential.SHA256, 4096), upsert(ann, 0, 4096), remove(bob, 9)}},
		{"both mechanisms at once", []any{upsert(bob, credential.SHA256, 7000), upsert(bob, credential.SHA512, 7000)}},
		{"a deletion and an upsertion of one user", []any{remove(bob, credential.SHA256), upsert(bob, credential.SHA512, 7000)}},
		{"a flaw before a repeat", []any{remove(bob, credential.SHA512), upsert(bob, credential.SHA512, 7000)}},
		{"a flaw in a repeat", []any{upsert(bob, credential.SHA512, 7000), upsert(bob, credential.SHA256, 1)}},
		{"deletions", []any{remove(ann, credential.SHA512), remove(bob, credential.SHA256), remove(s.Name("nobody"), credential.SHA256)}},
	} {
		s.Case("%s", step.name)
		s.Send(alterUsers(step.changes...))
		s.Send(describeUsers(ann, bob))
	}

	s.Case("a name twice, and an empty one")
	s.Send(describeUsers(ann, "", ann))

	s.Case("every user")
	for _, result := range s.Ask(describeUsers()).(*kmsg.DescribeUserSCRAMCredentialsResponse).Results {
		if strings.HasPrefix(result.User, s.Name("")) {
			s.Note("user", result.User)
		}
	}
}

func clientQuotas(s *session) {
	s.EachVersion(kmsg.DescribeClientQuotas, func(int16) {
		s.Must(&kmsg.DescribeClientQuotasRequest{Strict: true, Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: new(s.Name("ann"))}}})
	})
}
