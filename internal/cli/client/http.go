package client

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/weirmq/weir/internal/cli/props"
	"github.com/weirmq/weir/internal/config"
)

// SecureHTTP gives a request to Weir's HTTP side the credentials of a Kafka client, and returns the transport to send it by.
func SecureHTTP(properties *props.Set, request *http.Request) (*http.Transport, error) {
	properties.ResolveProviders()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if request.URL.Scheme == "https" {
		transport.TLSClientConfig = readTLSSettings(properties).configFor(request.URL.Hostname())
	}
	if protocol := securityProtocol(properties); strings.HasPrefix(protocol, "SASL") {
		user := saslUser(properties)
		request.SetBasicAuth(user.User, user.Pass)
		// SCRAM and TLS both keep a password off the wire, so those properties did not agree to this.
		inClear := protocol == "SASL_PLAINTEXT" && strings.EqualFold(strings.TrimSpace(properties.Peek("sasl.mechanism")), "PLAIN")
		if request.URL.Scheme != "https" && !inClear && !config.IsLoopbackHost(request.URL.Hostname()) {
			return nil, fmt.Errorf("the password would cross the network to %s in the clear; use an https URL, "+
				"or agree to it with security.protocol=SASL_PLAINTEXT and sasl.mechanism=PLAIN", request.URL.Host)
		}
	}
	return transport, properties.Err()
}
