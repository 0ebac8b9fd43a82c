package tools

import (
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/weirproc"
)

var loopbackAddress = regexp.MustCompile(`127\.0\.0\.1(?::| +)(\d+)\b`)

// throughAProxy has Kafka's tools print through `weir proxy` what they print on Kafka itself, and no address but the proxy's.
func throughAProxy(t *testing.T, direct lane) {
	address := weirproc.StartProxy(t, direct.address).Addr()
	proxied := lane{name: "Kafka's tool through a proxy", address: address, run: func(t *testing.T, tool string, arguments ...string) result {
		t.Helper()
		got := direct.run(t, tool, arguments...)
		for _, shown := range loopbackAddress.FindAllStringSubmatch(got.stdout+got.stderr, -1) {
			if !strings.HasSuffix(address, ":"+shown[1]) {
				t.Errorf("%s %q shows %s, which is not the proxy's %s", tool, arguments, shown[0], address)
			}
		}
		return got
	}}
	both := lanes{direct, proxied}
	t.Run("topics", func(t *testing.T) { topics(t, both.fresh()) })
	t.Run("configs", func(t *testing.T) { configs(t, both.fresh()) })
	t.Run("consumer-groups", func(t *testing.T) { consumerGroups(t, both.fresh()) })

	// These print addresses on Kafka itself.
	alone := lanes{proxied}.fresh()
	alone.do(t, "cluster list-endpoints", "^1 +127.0.0.1 ")
	alone.do(t, "configs --describe --all --entity-type brokers --entity-name 1", "^  listeners=null sensitive=true")
	alone.do(t, "metadata-quorum describe --status", `^LeaderId: +1$`)
	alone.do(t, "metadata-quorum describe --replication", `^1\s.*Leader$`)
}
