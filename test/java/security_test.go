package java

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/security/certname"
	"github.com/weirmq/weir/test/fixture"
)

// question is an argument of Logins.java, and the line that it must print.
type question struct{ name, argument, want string }

func TestAuthentication(t *testing.T) {
	t.Parallel()
	questions := append(loginQuestions(t), nameQuestions(t)...)
	var arguments []string
	for _, q := range questions {
		arguments = append(arguments, q.argument)
	}
	var output strings.Builder
	command := program(t, "Logins", arguments...)
	command.Stdout = &output
	fixture.Run(t, command)
	answers := strings.Split(strings.TrimSuffix(output.String(), "\n"), "\n")
	if len(answers) != len(questions) {
		t.Fatalf("%d questions were answered with:\n%s", len(questions), &output)
	}
	for i, q := range questions {
		if answers[i] != q.want {
			t.Errorf("%s: Java says %q, want %q", q.name, answers[i], q.want)
		}
	}
}

var javaOutcomes = map[string]string{
	"":                      "written",
	fixture.WrongPassword:   "SaslAuthenticationException",
	fixture.MechanismOff:    "UnsupportedSaslMechanismException",
	fixture.UntrustedBroker: "SslAuthenticationException",
	fixture.UntrustedClient: "SslAuthenticationException",
}

func loginQuestions(t *testing.T) (questions []question) {
	broker := fixture.NewSecured(t)
	for _, login := range broker.Logins() {
		questions = append(questions, question{login.Name, "write " + clientProperties(t, login), javaOutcomes[login.Refusal]})
	}
	brief := fixture.Login{Address: broker.ListenerAddr("BRIEF"), Protocol: "SASL_PLAINTEXT", Mechanism: "PLAIN", Password: fixture.Password}
	return append(questions, question{"re-authentication", "renew " + clientProperties(t, brief), "written"})
}

func clientProperties(t *testing.T, login fixture.Login) (path string) {
	// An idempotent producer would wrap a refusal in the failure to get its id.
	text := fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=%s\nenable.idempotence=false\n", login.Address, login.Protocol)
	if login.Mechanism != "" {
		module := "scram.ScramLoginModule"
		if login.Mechanism == "PLAIN" {
			module = "plain.PlainLoginModule"
		}
		text += fmt.Sprintf("sasl.mechanism=%s\nsasl.jaas.config=org.apache.kafka.common.security.%s required username=%q password=%q;\n",
			login.Mechanism, module, fixture.User, login.Password)
	}
	for store, file := range map[string]string{"truststore": login.TrustFile, "keystore": login.IdentityFile} {
		if file != "" {
			text += fmt.Sprintf("ssl.%s.type=PEM\nssl.%[1]s.location=%s\n", store, filepath.ToSlash(file))
		}
	}
	path = filepath.Join(t.TempDir(), "client.properties")
	fixture.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// nameQuestions holds Weir's name for a certificate against Kafka's.
func nameQuestions(t *testing.T) (questions []question) {
	type set = pkix.RelativeDistinguishedNameSET
	attribute := func(value any, id ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: id, Value: value}
	}
	commonName := func(value any) pkix.AttributeTypeAndValue { return attribute(value, 2, 5, 4, 3) }
	subjects := []pkix.RDNSequence{
		pkix.Name{
			CommonName: "Ann", OrganizationalUnit: []string{"Service/Users"}, Organization: []string{"Acme, Inc."}, Locality: []string{"Leeds"},
			Province: []string{"Yorkshire"}, Country: []string{"GB"}, StreetAddress: []string{"1 Weir Lane"},
		}.ToRDNSequence(),
		pkix.Name{CommonName: "ann", SerialNumber: "7", PostalCode: []string{"LS1"}}.ToRDNSequence(),
		{set{commonName("ann")}},
		{set{commonName(`  #a=b+c<d>e;f"g\h, `)}},
		{set{commonName("ann")}, set{attribute("example", 0, 9, 2342, 19200300, 100, 1, 25)}, set{attribute("ann@example.test", 1, 2, 840, 113549, 1, 9, 1)}},
		{set{commonName("ann"), attribute("u7", 0, 9, 2342, 19200300, 100, 1, 1)}},
		{set{commonName("Åsa 李")}},
		{set{commonName(asn1.RawValue{Tag: asn1.TagT61String, Bytes: []byte("a_b")})}},
		{set{commonName(7)}},
	}
	for _, subject := range subjects {
		der, err := asn1.Marshal(subject)
		fixture.Must(t, err)
		name, err := certname.Subject(der)
		fixture.Must(t, err)
		for _, text := range []string{
			"DEFAULT",
			`RULE:^CN=(.*?),OU=Service\/Users.*$/$1/U, RULE:^.*[Cc][Nn]=([a-zA-Z0-9.]*).*$/$1/L,DEFAULT`,
			`RULE:CN=(.*?),OU=(.*?),.*/$1x@$2\/$12$3/,RULE:CN=(?<who>\w+)/\$${who}/`,
		} {
			rules, err := certname.ParseRules(text)
			fixture.Must(t, err)
			want, err := rules.User(name)
			if err != nil {
				want = "no rule"
			}
			questions = append(questions, question{name + " under " + text, "name " + base64.StdEncoding.EncodeToString(der) + " " + text, want})
		}
	}
	return questions
}
