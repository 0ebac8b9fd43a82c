package client

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/cli/props"
)

const (
	defaultServer     = "localhost:9092"
	serverVariable    = "WEIR_BOOTSTRAP_SERVER"
	defaultAPITimeout = 30 * time.Second
)

// Client is a connection to a cluster that has answered at least once.
type Client struct {
	*kgo.Client
	Admin *kadm.Client

	controller *kgo.Broker // nil unless IsController
}

func newClient(inner *kgo.Client) *Client {
	return &Client{Client: inner, Admin: kadm.NewClient(inner)}
}

// Connect applies the properties that every client has, and then options. It names the properties that nobody has read
// in one warning, so read the tool's own first. It fails at once if no bootstrap server answers.
func Connect(ctx context.Context, cmd *cobra.Command, properties *props.Set, options ...kgo.Opt) (*Client, error) {
	servers := bootstrapServers(properties)
	watcher := &dialWatcher{out: output.For(cmd)}
	options = append(commonOptions(cmd, properties), options...)
	options = append(options, kgo.SeedBrokers(servers...), kgo.WithHooks(watcher))
	if err := properties.Err(); err != nil {
		return nil, err
	}
	WarnUnread(cmd, "client", properties)

	inner, err := kgo.NewClient(options...)
	if err != nil {
		return nil, command.Usagef("the client properties cannot be used: %w", err)
	}
	c := newClient(inner)
	reach, hint := c.Ping, ""
	if flag := cmd.Flag(ControllerFlag); flag != nil && flag.Changed {
		reach, hint = c.findController, ". Weir has no listener for controllers, so for Weir give any node's address for clients"
	}
	if err := reach(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("%w%s", explainConnect(strings.Join(servers, ","), err), hint)
	}
	return c, nil
}

// WarnUnread names, in one warning, the properties that the tool has not read.
func WarnUnread(cmd *cobra.Command, kind string, properties *props.Set) {
	if unread := properties.Unread(); len(unread) > 0 {
		output.For(cmd).Warnf("these %s properties have no effect here: %s", kind, strings.Join(unread, ", "))
	}
}

func bootstrapServers(properties *props.Set) []string {
	const key = "bootstrap.servers"
	servers, err := ParseServers(properties.Text(key, cmp.Or(os.Getenv(serverVariable), defaultServer)))
	if err != nil {
		properties.Fail(key, "(--bootstrap-server) %v", err)
	}
	return servers
}

// ParseServers reads a list of HOST:PORT, as bootstrap.servers has it.
func ParseServers(list string) (servers []string, failure error) {
	servers = strings.Split(strings.Trim(list, ", "), ",")
	for i, server := range servers {
		// Kafka takes a listener's name before the address, and ignores it.
		if _, address, found := strings.Cut(server, "://"); found {
			server = address
		}
		servers[i] = strings.TrimSpace(server)
		_, port, _ := net.SplitHostPort(servers[i])
		if _, err := strconv.ParseUint(port, 10, 16); err != nil && failure == nil {
			failure = fmt.Errorf("holds %q; write HOST:PORT, such as %s", servers[i], defaultServer)
		}
	}
	return servers, failure
}

func commonOptions(cmd *cobra.Command, properties *props.Set) []kgo.Opt {
	options := transportOptions(cmd, properties)
	if strings.HasPrefix(securityProtocol(properties), "SASL") {
		options = append(options, kgo.SASL(saslMechanism(properties)))
	}
	return options
}

// transportOptions are all but those of SASL.
func transportOptions(cmd *cobra.Command, properties *props.Set) []kgo.Opt {
	backoff := properties.Millis("retry.backoff.ms", 100*time.Millisecond, 0)
	longestBackoff := properties.Millis("retry.backoff.max.ms", time.Second, 0)
	options := []kgo.Opt{
		kgo.ClientID(properties.Text("client.id", "weir-"+cmd.Name())),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout(properties)),
		kgo.RequestTimeoutOverhead(properties.Millis("request.timeout.ms", 30*time.Second, 100*time.Millisecond)),
		kgo.ConnIdleTimeout(properties.Millis("connections.max.idle.ms", 5*time.Minute, 100*time.Millisecond)),
		// A tool lives for moments, and often uses a topic that is a moment old.
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.MetadataMaxAge(properties.Millis("metadata.max.age.ms", 5*time.Second, 50*time.Millisecond)),
		kgo.RetryBackoffFn(func(failures int) time.Duration {
			return min(backoff<<min(max(failures-1, 0), 10), longestBackoff)
		}),
	}
	protocol := securityProtocol(properties)
	if strings.HasSuffix(protocol, "SSL") {
		options = append(options, kgo.Dialer(readTLSSettings(properties).dialer(dialTimeout(properties))))
	}
	return options
}

func dialTimeout(properties *props.Set) time.Duration {
	return properties.Millis("socket.connection.setup.timeout.ms", 5*time.Second, time.Millisecond)
}

func securityProtocol(properties *props.Set) string {
	return properties.Choice("security.protocol", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
}

// VersionsRequest asks which APIs a node serves.
func VersionsRequest() *kmsg.ApiVersionsRequest {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "weir", "1"
	return request
}

// Serves reports whether the cluster has the API with the given key, in the given version or a later one.
func (c *Client) Serves(ctx context.Context, key kmsg.Key, version int16) (bool, error) {
	response, err := VersionsRequest().RequestWith(ctx, c)
	if err != nil {
		return false, err
	}
	for _, api := range response.ApiKeys {
		if api.ApiKey == key.Int16() {
			return api.MaxVersion >= version, nil
		}
	}
	return false, Error(response.ErrorCode, nil)
}

// Need returns an error that names feature unless the cluster Serves the API.
func (c *Client) Need(ctx context.Context, key kmsg.Key, version int16, feature string) error {
	served, err := c.Serves(ctx, key, version)
	if err == nil && !served {
		return fmt.Errorf("this cluster does not support %s, which takes version %d of the %s API; upgrade it",
			feature, version, key.Name())
	}
	return err
}

// dialWatcher says when a broker that the cluster named cannot be reached. The client often retries in silence, which would
// look like a hang.
type dialWatcher struct {
	out    output.Printer
	warned sync.Map // of addresses
}

func (w *dialWatcher) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	switch isBootstrap := broker.NodeID < 0; {
	case err == nil:
		w.warned.Delete(address)
	case isBootstrap || !isDialFailure(err):
	default:
		if _, already := w.warned.LoadOrStore(address, true); !already {
			w.out.Warnf("cannot reach broker %d at %s, the address that it advertises (%s). "+
				"If the broker is running, check its --advertise or advertised.listeners.", broker.NodeID, address, rootCause(err))
		}
	}
}
