package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/fixture"
)

var librdkafkaRefusals = map[string]string{
	fixture.WrongPassword:   "SASL authentication error: Authentication failed",
	fixture.MechanismOff:    "Unsupported SASL mechanism: broker's supported mechanisms: PLAIN",
	fixture.UntrustedBroker: "certificate verify failed",
	fixture.UntrustedClient: "alert certificate required", // it withholds one whose authority the broker does not name
}

func TestLibrdkafkaAuthenticates(t *testing.T) {
	t.Parallel()
	for _, login := range fixture.NewSecured(t).Logins() {
		t.Run(login.Name, func(t *testing.T) {
			settings := []string{
				"bootstrap.servers=" + login.Address, "security.protocol=" + login.Protocol, "sasl.mechanism=" + login.Mechanism,
				"sasl.username=" + fixture.User, "sasl.password=" + login.Password,
				"ssl.ca.location=" + login.TrustFile, "ssl.certificate.location=" + login.IdentityFile, "ssl.key.location=" + login.IdentityFile,
			}
			settings = slices.DeleteFunc(settings, func(setting string) bool { return strings.HasSuffix(setting, "=") })
			command := confluentKafka{}.command(t, "produce", "secured", settings)
			if login.Refusal == "" {
				runProducer(t, command, write{pairs: []string{"key:value"}})
				return
			}
			// The library logs a refusal, and tries again for as long as a record waits.
			command.Stdin = strings.NewReader("key:value\n")
			process, err := child.Start(command)
			fixture.Must(t, err)
			defer process.Kill()
			fixture.Eventually(t, func() error {
				if want := librdkafkaRefusals[login.Refusal]; !strings.Contains(process.Log(), want) {
					return fmt.Errorf("its log lacks %q:\n%s", want, process.Log())
				}
				return nil
			})
		})
	}
}
