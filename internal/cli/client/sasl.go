package client

import (
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/internal/cli/props"
)

var (
	// jaasOption matches NAME=VALUE in a JAAS entry, where the value is in double quotes, single quotes or none.
	jaasOption = regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

func saslMechanism(properties *props.Set) sasl.Mechanism {
	if properties.Has("sasl.mechanisms") && !properties.Has("sasl.mechanism") { // librdkafka's name
		properties.Put("sasl.mechanism", properties.Text("sasl.mechanisms", ""))
	}
	if !properties.Has("sasl.mechanism") {
		properties.Fail("security.protocol", "needs sasl.mechanism; set it to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	mechanism := properties.Choice("sasl.mechanism", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
	credentials := saslUser(properties)
	switch mechanism {
	case "SCRAM-SHA-256":
		return credentials.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return credentials.AsSha512Mechanism()
	default:
		return plain.Auth{User: credentials.User, Pass: credentials.Pass}.AsMechanism()
	}
}

// saslUser takes credentials as Java clients write them, in sasl.jaas.config, or as librdkafka's clients do.
func saslUser(properties *props.Set) scram.Auth {
	options := jaasOptions(properties.Text("sasl.jaas.config", ""))
	user := properties.Text("sasl.username", options["username"])
	password := properties.Text("sasl.password", options["password"])
	if user == "" || password == "" {
		properties.Fail("sasl.jaas.config", `must give credentials, as in: LOGIN-MODULE required username="NAME" password="SECRET";`)
	}
	return scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(options["tokenauth"], "true")}
}

func jaasOptions(entry string) map[string]string {
	options := map[string]string{}
	for _, match := range jaasOption.FindAllStringSubmatch(entry, -1) {
		options[match[1]] = jaasEscape.ReplaceAllString(match[2]+match[3], "$1") + match[4]
	}
	return options
}
