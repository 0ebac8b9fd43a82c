package probe

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"regexp"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

var saslListener = regexp.MustCompile(`SASL_PLAINTEXT://([^,]+)`)

func (s *Session) findSASLListener() (address string) {
	node := s.Ask(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).(*kmsg.MetadataResponse).Brokers[0].NodeID
	described := s.Ask(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(node)), ConfigNames: []string{"listeners"},
	}}})
	for _, setting := range described.(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
		if setting.Value != nil && saslListener.MatchString(*setting.Value) {
			address = saslListener.FindStringSubmatch(*setting.Value)[1]
		}
	}
	return address
}

// ConnectSASL is Connect for the SASL listener. The client has not authenticated.
func (s *Session) ConnectSASL(clientID string) *Client {
	if s.broker.SASLAddress == "" {
		s.Failf("the broker at %s has no SASL_PLAINTEXT listener", s.broker.Address)
	}
	client := s.Connect(clientID)
	client.address = s.broker.SASLAddress
	return client
}

// NewUser creates a user in the play's namespace, and returns a client that is logged in as it.
func (s *Session) NewUser(name string) *Client {
	const password, salt, iterations, sha256Mechanism = "secret", "salt", 4096, 1
	salted, err := pbkdf2.Key(sha256.New, password, []byte(salt), iterations, sha256.Size)
	if err != nil {
		s.Failf("%v", err)
	}
	s.Must(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
		Name: s.Name(name), Mechanism: sha256Mechanism, Iterations: iterations, Salt: []byte(salt), SaltedPassword: salted,
	}}})
	client := s.ConnectSASL(name)
	client.logIn = func() { client.authenticate(scram.Auth{User: s.Name(name), Pass: password}) }
	return client
}

func (c *Client) authenticate(user scram.Auth) {
	mechanism := user.AsSha256Mechanism()
	c.Ask(&kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()})
	exchange, token, err := mechanism.Authenticate(context.Background(), c.address)
	for done := false; err == nil && !done; {
		done, token, err = exchange.Challenge(c.Ask(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: token}).(*kmsg.SASLAuthenticateResponse).SASLAuthBytes)
	}
	if err != nil {
		c.session.Failf("logging in as %s: %v", user.User, err)
	}
}
