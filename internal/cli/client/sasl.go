package client

import (
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
	"github.com/weirmq/weir/internal/security/jaas"
)

func saslMechanism(properties *props.Set) sasl.Mechanism {
	return mechanismFor(mechanismName(properties), saslUser(properties))
}

func mechanismName(properties *props.Set) string {
	if properties.Has("sasl.mechanisms") && !properties.Has("sasl.mechanism") { // librdkafka's name
		properties.Put("sasl.mechanism", properties.Text("sasl.mechanisms", ""))
	}
	if !properties.Has("sasl.mechanism") {
		properties.Fail("security.protocol", "needs sasl.mechanism; set it to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	return properties.Choice("sasl.mechanism", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
}

func mechanismFor(mechanism string, credentials scram.Auth) sasl.Mechanism {
	switch mechanism {
	case "SCRAM-SHA-256":
		return credentials.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return credentials.AsSha512Mechanism()
	default:
		return plain.Auth{User: credentials.User, Pass: credentials.Pass}.AsMechanism()
	}
}

// saslUser takes credentials as Java clients write them, in sasl.jaas.config or a JAAS file, or as librdkafka's clients do.
func saslUser(properties *props.Set) scram.Auth {
	options := jaasOptions(properties)
	user := properties.Text("sasl.username", options["username"])
	password := properties.Text("sasl.password", options["password"])
	if user == "" || password == "" {
		properties.Fail("sasl.jaas.config", `must give credentials, as in: LOGIN-MODULE required username="NAME" password="SECRET";`)
	}
	return scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(options["tokenauth"], "true")}
}

// jaasOptions reads the JAAS file only if no property gives the credentials.
func jaasOptions(properties *props.Set) map[string]string {
	const key = "sasl.jaas.config"
	var modules []jaas.Module
	var err error
	if entry := strings.TrimSpace(properties.Text(key, "")); entry != "" {
		modules, err = jaas.ParseModules(strings.TrimSuffix(entry, ";") + ";")
		if err != nil {
			properties.Fail(key, `cannot be read (%v); write LOGIN-MODULE required username="NAME" password="SECRET";`, err)
		}
	} else if path := jaas.FileIn(os.Getenv("JAVA_TOOL_OPTIONS") + " " + os.Getenv("KAFKA_OPTS")); path != "" && !properties.Has("sasl.username") {
		modules, err = clientSection(path)
		if err != nil {
			properties.Fail(key, "is not set, and the file that java.security.auth.login.config names cannot be used: %v", err)
		}
	}
	for _, module := range modules {
		if module.Options["username"] != "" {
			return module.Options
		}
	}
	return nil
}

func clientSection(path string) ([]jaas.Module, error) {
	text, err := command.ReadText(path)
	if err != nil {
		return nil, err
	}
	sections, err := jaas.ParseFile(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(sections["KafkaClient"]) == 0 {
		return nil, fmt.Errorf("%s has no KafkaClient section", path)
	}
	return sections["KafkaClient"], nil
}
