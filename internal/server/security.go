package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/certs"
	"github.com/weirmq/weir/internal/security/credential"
	"github.com/weirmq/weir/internal/security/sasl"
)

// certificates follows the stores that a listener's settings name.
func (s *process) certificates(own config.Values) (*certs.Source, error) {
	return certs.NewSource(certs.Store{
		File: config.KeyStoreLocation.Get(own), KeyFile: config.KeyLocation.Get(own),
		Text:     config.KeyStoreChain.Get(own) + config.KeyStoreKey.Get(own),
		Password: config.KeyStorePassword.Get(own), KeyPassword: config.KeyPassword.Get(own),
	}, certs.Store{
		File: config.TrustStoreLocation.Get(own), Text: config.TrustStoreCertificates.Get(own), Password: config.TrustStorePassword.Get(own),
	}, s.logger)
}

var clientAuthTypes = map[string]tls.ClientAuthType{
	config.ClientAuthNone:      tls.NoClientCert,
	config.ClientAuthRequested: tls.VerifyClientCertIfGiven,
	config.ClientAuthRequired:  tls.RequireAndVerifyClientCert,
}

// tlsConfig is for the server's side of a listener.
func (s *process) tlsConfig(values config.Values, listener, clientAuth string) (*tls.Config, error) {
	own := values.ForListener(listener)
	source, err := s.certificates(own)
	if err != nil {
		return nil, fmt.Errorf("the listener %s: %w", listener, err)
	}
	return serverTLS(source, own, clientAuth)
}

func serverTLS(source *certs.Source, own config.Values, clientAuth string) (*tls.Config, error) {
	base := &tls.Config{ClientAuth: clientAuthTypes[clientAuth], MinVersion: tls.VersionTLS12, DynamicRecordSizingDisabled: true}
	switch versions := config.TLSVersions.Get(own); {
	case len(versions) == 0:
	case !slices.Contains(versions, "TLSv1.2"):
		base.MinVersion = tls.VersionTLS13
	case !slices.Contains(versions, "TLSv1.3"):
		base.MaxVersion = tls.VersionTLS12
	}
	if err := restrictCiphers(base, config.CipherSuites.Get(own)); err != nil {
		return nil, err
	}
	return source.Server(base), nil
}

// authenticates tells whether some listener insists on knowing its clients.
func authenticates(values config.Values, listeners []config.Listener) bool {
	return slices.ContainsFunc(listeners, func(l config.Listener) bool {
		return l.UsesSASL() || values.ClientAuthOf(l) == config.ClientAuthRequired
	})
}

// httpLogin asks for credentials wherever some listener does: the HTTP side must be no way around it.
func (s *Server) httpLogin(values config.Values, listeners []config.Listener, bound []conn.Listener, anonymous bool) httpapi.Login {
	own := values.ForListener(config.HTTPListener)
	return httpapi.Login{
		Anonymous: anonymous,
		Required:  authenticates(values, listeners),
		Principal: func(subject []byte) (string, error) { return conn.CertificatePrincipal(own, subject) },
		CheckPassword: func(ctx context.Context, client netip.AddrPort, user, password string) error {
			_, err := Call(ctx, s, func(node *broker.Broker, t *sched.Task) (any, error) {
				err := node.Connections.CheckPassword(t, bound, user, password)
				if failure, wrong := errors.AsType[*sasl.Failure](err); wrong {
					s.logger.Warn("a client failed to authenticate", "client", client.String(), "listener", config.HTTPListener, "reason", failure.Cause)
					_ = t.Sleep(config.FailedAuthenticationDelay.Get(own)) // a client that has gone is spared the wait
				}
				return nil, err
			})
			return err
		},
		HasUsers: func(ctx context.Context) bool {
			count, _ := Call(ctx, s, func(node *broker.Broker, _ *sched.Task) (int, error) { return node.Image().UserCount(), nil })
			return count > 0
		},
	}
}

func checkUsers(users []cluster.User) error {
	seen := map[string]bool{}
	for _, user := range users {
		switch err := meta.CheckUser(user.Name, credential.SHA512); {
		case err != nil:
			return err
		case user.Password == "":
			return fmt.Errorf("the user %q has an empty password; give it one", user.Name)
		case seen[user.Name]:
			return fmt.Errorf("the user %q is given twice; keep one", user.Name)
		}
		seen[user.Name] = true
	}
	return nil
}

// warnOfGaps names the settings that are allowed, but seldom meant.
func (s *Server) warnOfGaps(values config.Values, listeners []config.Listener, usersGiven, usersStored int) {
	usesSASL := slices.ContainsFunc(listeners, config.Listener.UsesSASL)
	switch {
	case usesSASL && usersStored == 0 && !values.HasJAASUsers():
		s.logger.Warn("there are no users, so nobody can pass SASL; start with --user or --users-file to make the first")
	case !usesSASL && (usersGiven > 0 || values.HasJAASUsers()):
		s.logger.Warn("the settings choose listeners without SASL, so Kafka clients need no password; to ask for one, set listeners to SASL_SSL://HOST:PORT or SASL_PLAINTEXT://HOST:PORT")
	}
}

// ListenerAddr is the HOST:PORT of the listener with that name, or empty if there is none.
func (s *Server) ListenerAddr(name string) string {
	for _, l := range s.listeners {
		if l.Name == name {
			return l.Address
		}
	}
	return ""
}
