package proxy

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/kafka"
)

const scramPassword = "a-secret"

var saslListener = regexp.MustCompile(`(?m)^listeners=.*SASL_PLAINTEXT://([^,\s]+)`)

// grant is what a user may do with the scene's topic and its group.
type grant struct{ topic, group []kadm.ACLOperation }

var (
	// documented is what docs/proxy.md says that the proxy's own login needs.
	documented    = grant{topic: []kadm.ACLOperation{kadm.OpDescribe, kadm.OpRead}, group: []kadm.ACLOperation{kadm.OpDescribe}}
	ofApplication = grant{topic: []kadm.ACLOperation{kadm.OpRead, kadm.OpWrite}, group: []kadm.ACLOperation{kadm.OpRead}}
)

// newSecuredScene puts the proxy in front of the reference's listener for SASL, where ACLs apply.
func newSecuredScene(t *testing.T, ofProxy grant) *scene {
	t.Helper()
	s := sceneOf(t, nil, fixture.Attach(t, warmKafka(t)))
	listener := saslListener.FindStringSubmatch(strings.Join(s.direct.Settings(), "\n"))
	if listener == nil {
		t.Fatal("the reference has no listener for SASL")
	}
	user := s.newUser(kadm.ScramSha512)
	s.allow(user, ofProxy)
	s.Audited = fixture.NewProxy(t, listener[1], "--user", fixture.User+":"+fixture.Password,
		"--command-property", "security.protocol=SASL_PLAINTEXT", "--command-property", "sasl.mechanism=SCRAM-SHA-512", "--command-property",
		fmt.Sprintf("sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;", user, scramPassword))
	s.CommandConfig = filepath.Join(t.TempDir(), "console.properties")
	fixture.Must(t, os.WriteFile(s.CommandConfig, fmt.Appendf(nil, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"+
		"sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=%q password=%q;\n", fixture.User, fixture.Password), 0o600))
	return s
}

func (s *scene) newUser(mechanism kadm.ScramMechanism) string {
	s.t.Helper()
	user := fixture.Name("user")
	altered, err := s.direct.Admin.AlterUserSCRAMs(fixture.Context(s.t), nil,
		[]kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: scramPassword}})
	fixture.Must(s.t, errors.Join(err, altered.Error()))
	s.awaitMetadata()
	return user
}

func (s *scene) allow(user string, may grant) {
	s.t.Helper()
	create := func(acls *kadm.ACLBuilder, operations []kadm.ACLOperation) {
		if len(operations) == 0 {
			return
		}
		results, err := s.direct.Admin.CreateACLs(fixture.Context(s.t), acls.Allow("User:"+user).Operations(operations...).ResourcePatternType(kadm.ACLPatternLiteral))
		fixture.Must(s.t, err)
		for _, result := range results {
			fixture.Must(s.t, result.Err)
		}
	}
	create(kadm.NewACLs().Topics(s.topic), may.topic)
	create(kadm.NewACLs().Groups(s.group), may.group)
	s.awaitMetadata()
}

// newLogin returns the name and the password of a user that may do what an application does.
func (s *scene) newLogin(mechanism string) (user, password string) {
	s.t.Helper()
	user, password = kafka.PlainUser, kafka.PlainPassword
	if kind, isSCRAM := map[string]kadm.ScramMechanism{"SCRAM-SHA-256": kadm.ScramSha256, "SCRAM-SHA-512": kadm.ScramSha512}[mechanism]; isSCRAM {
		user, password = s.newUser(kind), scramPassword
	}
	s.allow(user, ofApplication)
	return user, password
}

func logIn(mechanism, user, password string) kgo.Opt {
	return kgo.SASL(map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}[mechanism])
}

func (s *scene) asApplication() kgo.Opt {
	s.t.Helper()
	user, password := s.newLogin("SCRAM-SHA-256")
	return logIn("SCRAM-SHA-256", user, password)
}

// After a SaslHandshake of version 0, the tokens go bare, and not in requests.
func withBareTokens() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.SASLHandshake.Int16(), 0)
	return kgo.MaxVersions(versions)
}

func TestLoginsPassThrough(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			s := newSecuredScene(t, documented)
			user, password := s.newLogin(mechanism)
			s.loseInAGap(logIn(mechanism, user, password), withBareTokens())
			s.expectFinding(lostInTheGap)

			s.direct.Write(s.topic, "for a client of today")
			s.poll(s.member(logIn(mechanism, user, password)), 6)

			guess := logIn(mechanism, user, "a guess")
			if err := s.client(guess).Ping(fixture.Context(t)); !errors.Is(err, kerr.SaslAuthenticationFailed) {
				t.Errorf("a wrong password gives %v, want the broker's refusal", err)
			}
			if err := s.client(guess, withBareTokens()).Ping(fixture.Context(t)); err == nil {
				t.Error("a wrong password gets in with bare tokens")
			}
		})
	}
}

// Only PLAIN, as Kafka 4 refuses SCRAM from the librdkafka 2.0 in Debian's kcat, with or without a proxy.
func TestLibrdkafkaLogsIn(t *testing.T) {
	t.Parallel()
	s := newSecuredScene(t, documented)
	user, password := s.newLogin("PLAIN")
	kcat := exec.CommandContext(t.Context(), fixture.Tool(t, "kcat"), "-F", os.DevNull, "-P", "-b", s.Addr(), "-t", s.topic,
		"-X", "security.protocol=SASL_PLAINTEXT", "-X", "sasl.mechanism=PLAIN", "-X", "sasl.username="+user, "-X", "sasl.password="+password)
	kcat.Stdin = strings.NewReader("from kcat\n")
	fixture.Run(t, kcat)
	expectEqual(t, "the records", fixture.Values(s.direct.ReadAll(s.topic)), []string{"from kcat"})
}

func TestTheProxyLendsNobodyItsLogin(t *testing.T) {
	t.Parallel()
	s := newSecuredScene(t, documented)
	stranger := s.client(logIn("SCRAM-SHA-256", s.newUser(kadm.ScramSha256), scramPassword))
	described, err := kadm.NewClient(stranger).ListTopics(fixture.Context(t), s.topic)
	if err := errors.Join(err, described.Error()); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("a user without ACLs gets %v for a topic that the proxy may read, want a refusal", err)
	}
	if err := s.client().Ping(fixture.Context(t)); err == nil {
		t.Error("a client without a login is answered")
	}
}

func TestWhatTheAuditSaysWithoutEachACL(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ofProxy grant
		want    string
	}{
		"Describe on the group": {grant{topic: documented.topic}, "blind cannot-ask"},
		"Describe on the topic": {grant{group: documented.group}, "blind cannot-ask"},
		"Read on the topic":     {grant{topic: []kadm.ACLOperation{kadm.OpDescribe}, group: documented.group}, lostInTheGap + " inferred"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSecuredScene(t, c.ofProxy)
			s.loseInAGap(s.asApplication())
			s.expectVerdicts(c.want)
		})
	}
}
