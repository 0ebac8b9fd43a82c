package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/security/sasl"
)

// Login is how the endpoints learn who is asking.
type Login struct {
	// Required refuses requests without credentials, from this machine too. Otherwise only those from others are refused.
	Required bool
	// Anonymous beats that: requests without credentials are served, from anywhere, as [conn.Anonymous].
	Anonymous bool
	// CheckPassword refuses with a *[sasl.Failure]. Any other error means that it could not tell.
	CheckPassword func(ctx context.Context, client netip.AddrPort, user, password string) error
	// Principal names the holder of a verified certificate, by its encoded subject.
	Principal func(subject []byte) (string, error)
	// HasUsers tells whether a password could be of use.
	HasUsers func(context.Context) bool
}

type callerKey struct{}

// CallerOf returns whom a request's context belongs to. Outside a request it is anonymous.
func CallerOf(ctx context.Context) conn.Caller {
	if caller, ok := ctx.Value(callerKey{}).(conn.Caller); ok {
		return caller
	}
	return conn.Caller{Principal: conn.Anonymous}
}

func (login Login) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, _ := netip.ParseAddrPort(r.RemoteAddr) // an unknown address is not loopback
		client = netip.AddrPortFrom(client.Addr().Unmap(), client.Port())
		principal, status, err := login.identify(r, client)
		if err != nil {
			if status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", `Basic realm="Weir", charset="UTF-8"`)
			}
			refuse(w, status, err)
			return
		}
		caller := conn.Caller{Principal: principal, Address: client.Addr()}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	})
}

// identify never takes credentials that are wrong for none.
func (login Login) identify(r *http.Request, client netip.AddrPort) (principal string, status int, err error) {
	if user, password, given := r.BasicAuth(); given {
		err := login.CheckPassword(r.Context(), client, user, password)
		if _, wrong := errors.AsType[*sasl.Failure](err); wrong {
			return "", http.StatusUnauthorized, errors.New("the user's name or password is wrong")
		}
		return conn.UserPrincipal(user), http.StatusServiceUnavailable, err
	}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		principal, err := login.Principal(r.TLS.VerifiedChains[0][0].RawSubject)
		return principal, http.StatusForbidden, err
	}
	const how = "give a user's name and password, or a client certificate (weir's commands take them in --command-config)"
	switch {
	case login.Anonymous, !login.Required && client.Addr().IsLoopback():
		return conn.Anonymous, 0, nil
	case login.Required:
		return "", http.StatusUnauthorized, errors.New("this broker needs authentication; " + how)
	case r.URL.Path == "/metrics": // they hold no records, and Kafka's port tells anyone as much
		return conn.Anonymous, 0, nil
	case login.HasUsers(r.Context()):
		return "", http.StatusUnauthorized, fmt.Errorf("a request from %s, which is not loopback, needs authentication; %s", client.Addr(), how)
	}
	return "", http.StatusForbidden, fmt.Errorf("a request from %s, which is not loopback, needs authentication, and this broker has no users; "+
		"start it with --user NAME:PASSWORD, or with --http-anonymous to serve everybody", client.Addr())
}
