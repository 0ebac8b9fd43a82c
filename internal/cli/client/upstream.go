package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
	"github.com/weirmq/weir/internal/server"
)

// Upstream reads from client properties how a proxy reaches its cluster. It connects to nothing.
func Upstream(cmd *cobra.Command, seeds []string, properties *props.Set) (server.Upstream, error) {
	// A client of the proxy may be waiting for the answer, so one more try is all that there is time for.
	own := append(transportOptions(cmd, properties), kgo.SeedBrokers(seeds...), kgo.RequestRetries(len(seeds)))
	cluster := server.Upstream{Seeds: seeds}
	ofUsers := slices.Clone(own)

	protocol := securityProtocol(properties)
	if strings.HasSuffix(protocol, "SSL") {
		settings := readTLSSettings(properties)
		cluster.HasLogin = settings.certificate != nil
		settings.certificate = nil
		cluster.TLS = func(host string) *tls.Config {
			config := settings.configFor(host)
			config.ServerName = host // some clusters route by it
			return config
		}
		ofUsers = append(ofUsers, kgo.Dialer(settings.dialer(dialTimeout(properties))))
	}
	if strings.HasPrefix(protocol, "SASL") {
		cluster.HasLogin = true
		own = append(own, kgo.SASL(saslMechanism(properties)))
		mechanism := mechanismName(properties)
		cluster.As = func(user, password string) (server.Requester, error) {
			return newRequester(append(slices.Clone(ofUsers), kgo.SASL(mechanismFor(mechanism, scram.Auth{User: user, Pass: password}))))
		}
	}

	properties.Text("bootstrap.servers", "") // a client's file may have it, and --upstream beats it
	if err := properties.Err(); err != nil {
		return cluster, err
	}
	WarnUnread(cmd, "client", properties)
	var err error
	cluster.Own, err = newRequester(own)
	return cluster, err
}

// requester is a server.Requester.
type requester struct{ client *kgo.Client }

func newRequester(options []kgo.Opt) (server.Requester, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, command.Usagef("the client properties cannot be used: %w", err)
	}
	return requester{client}, nil
}

func (r requester) Close() { r.client.Close() }

// pinned is a request that goes at no later version than it has, as a later one may need other fields.
type pinned struct {
	kmsg.Request
	version int16
}

func (p pinned) MaxVersion() int16 { return p.version }

func (r requester) Request(ctx context.Context, broker int32, request kmsg.Request) (response kmsg.Response, err error) {
	switch {
	case broker < 0:
		response, err = r.client.Request(ctx, request)
	case request.GetVersion() > 0:
		response, err = r.client.Broker(int(broker)).Request(ctx, pinned{request, request.GetVersion()})
	default:
		response, err = r.client.Broker(int(broker)).Request(ctx, request)
	}
	if err != nil && isTooOld(err) {
		return nil, fmt.Errorf("%w: %w", kerr.UnsupportedVersion, err)
	}
	if err != nil && TLSAdvice(err) != "" {
		return nil, fmt.Errorf("%w; %s", err, TLSAdvice(err))
	}
	return response, err
}

// isTooOld goes by franz-go's words, as it does not export that error.
func isTooOld(err error) bool { return strings.Contains(err.Error(), "broker is too old") }
