package server_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir"
)

func TestAHostsNameGivesItsAddressesALimitOnConnections(t *testing.T) {
	t.Parallel()
	const overrides = "max.connections.per.ip.overrides"
	const unknown = "no..host:5" // which is refused without asking a name server
	launch(t, 1, weir.Config{Settings: map[string]string{overrides: unknown}}).fails(t, "no..host, which cannot be looked up")

	node := launch(t, 1, weir.Config{Settings: map[string]string{"max.connections.per.ip": "0", overrides: "localhost:100"}}).serving(t)
	connect := func() *kgo.Client {
		client := must(kgo.NewClient(kgo.SeedBrokers(node.Addr()), kgo.RequestRetries(0)))
		t.Cleanup(client.Close)
		return client
	}
	admin := kadm.NewClient(connect())
	alter := func(value string) error {
		return must(admin.AlterBrokerConfigs(patient(t), []kadm.AlterConfig{{Name: overrides, Value: &value}}))[0].Err
	}
	if err := alter(unknown); !errors.Is(err, kerr.InvalidRequest) {
		t.Errorf("an unknown host gave %v", err)
	}
	must(0, alter("localhost:1"))
	if connect().Ping(patient(t)) == nil {
		t.Error("a connection past the host's limit was served")
	}
}
