package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/proxy/upstream"
	"github.com/weirmq/weir/internal/security/sasl"
)

const (
	// maxSessions is how many of the cluster's users keep their connections. The one that logged in longest ago loses its.
	maxSessions = 64
	// sessionTime is how long a password is trusted before the cluster is asked again.
	sessionTime = time.Minute
	// wrongPasswordDelay slows whoever guesses, as Kafka's connection.failed.authentication.delay.ms does.
	wrongPasswordDelay = 100 * time.Millisecond
)

// viewers is who may use a proxy's HTTP side, and under which login the cluster is asked for them.
//
// A user of the cluster logs in there, so its ACLs decide what it sees. Only those whom the operator has let
// in by --user look through the proxy's own login, and they cannot write with it.
type viewers struct {
	cluster Upstream
	logger  *slog.Logger
	own     map[string][sha256.Size]byte
	// checking lets one password be checked at a time.
	checking chan struct{}

	mu       sync.Mutex
	sessions map[string]*session
}

// session is a user of the cluster that has logged in.
type session struct {
	Requester
	password  [sha256.Size]byte
	checkedAt time.Time
}

// viewer is how the cluster is asked for one request.
type viewer struct {
	Requester
	// isBorrowing is set if that is under the proxy's own login.
	isBorrowing bool
	// isAnonymous is set if the cluster knows nobody's name.
	isAnonymous bool
}

// discreet is a Requester whose failures name no broker's address.
type discreet struct {
	Requester
	logger *slog.Logger
}

func (d discreet) Request(ctx context.Context, broker int32, request kmsg.Request) (kmsg.Response, error) {
	response, err := d.Requester.Request(ctx, broker, request)
	if err == nil {
		return response, nil
	}
	d.logger.Debug("the cluster did not answer the console", "api", kmsg.NameForKey(request.Key()), "error", err)
	if code, isCode := errors.AsType[*kerr.Error](err); isCode {
		return nil, code
	}
	return nil, cmp.Or(ctx.Err(), errors.New("it cannot be reached; the proxy's log says why"))
}

func newViewers(options ProxyOptions, logger *slog.Logger) *viewers {
	v := &viewers{cluster: options.Upstream, logger: logger, own: map[string][sha256.Size]byte{}, checking: make(chan struct{}, 1), sessions: map[string]*session{}}
	for _, user := range options.Users {
		v.own[user.Name] = sha256.Sum256([]byte(user.Password))
	}
	return v
}

func isSamePassword(a, b [sha256.Size]byte) bool { return subtle.ConstantTimeCompare(a[:], b[:]) == 1 }

// checkPassword is httpapi.Login's.
func (v *viewers) checkPassword(ctx context.Context, client netip.AddrPort, user, password string) error {
	hash := sha256.Sum256([]byte(password))
	own, isOwn := v.own[user]
	if isOwn && isSamePassword(own, hash) || v.isTrusted(user, hash) {
		return nil
	}

	select {
	case v.checking <- struct{}{}:
		defer func() { <-v.checking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var err error = &sasl.Failure{Cause: "the name or the password is wrong"}
	switch {
	case v.isTrusted(user, hash): // a page sends several requests at once
		return nil
	case !isOwn && v.cluster.As != nil && user != "" && password != "" && conn.UserPrincipal(user) != conn.Anonymous:
		err = v.logIn(ctx, user, password, hash)
	}
	if failure, isWrong := errors.AsType[*sasl.Failure](err); isWrong {
		v.logger.Warn("a client failed to authenticate", "client", client.String(), "listener", "HTTP", "reason", failure.Cause)
		time.Sleep(wrongPasswordDelay)
	}
	return err
}

func (v *viewers) isTrusted(user string, hash [sha256.Size]byte) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.sessions[user]
	return s != nil && isSamePassword(s.password, hash) && time.Since(s.checkedAt) < sessionTime
}

// logIn tries a password over a new connection.
func (v *viewers) logIn(ctx context.Context, user, password string, hash [sha256.Size]byte) error {
	plain, err := v.cluster.As(user, password)
	if err != nil {
		return err
	}
	requester := discreet{plain, v.logger}
	ctx, cancel := context.WithTimeout(ctx, v.cluster.Timeout)
	defer cancel()
	_, err = requester.Request(ctx, upstream.AnyBroker, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	if err != nil {
		requester.Close()
		if errors.Is(err, kerr.SaslAuthenticationFailed) {
			return &sasl.Failure{Cause: "the cluster refused the name or the password"}
		}
		return fmt.Errorf("the cluster cannot check the password: %w", err)
	}
	if unused := v.keep(user, &session{requester, hash, time.Now()}); unused != nil {
		unused.Close()
	}
	return nil
}

// keep returns a session that is no longer needed, or nil.
func (v *viewers) keep(user string, fresh *session) (unused *session) {
	v.mu.Lock()
	defer v.mu.Unlock()
	former := v.sessions[user]
	if former != nil && isSamePassword(former.password, fresh.password) { // other requests may be using its connections
		former.checkedAt = fresh.checkedAt
		return fresh
	}
	v.sessions[user] = fresh
	if len(v.sessions) <= maxSessions {
		return former
	}
	oldest := user
	for name, s := range v.sessions {
		if s.checkedAt.Before(v.sessions[oldest].checkedAt) {
			oldest = name
		}
	}
	unused = v.sessions[oldest]
	delete(v.sessions, oldest)
	return unused
}

func (v *viewers) ownViewer() viewer {
	return viewer{Requester: discreet{v.cluster.Own, v.logger}, isBorrowing: v.cluster.HasLogin, isAnonymous: !v.cluster.HasLogin}
}

// of returns the viewer behind an HTTP request that has been let in.
func (v *viewers) of(ctx context.Context) (viewer, error) {
	principal := httpapi.CallerOf(ctx).Principal
	user := strings.TrimPrefix(principal, conn.UserPrincipal(""))
	if _, isOwn := v.own[user]; isOwn || principal == conn.Anonymous || v.cluster.As == nil {
		return v.ownViewer(), nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if s := v.sessions[user]; s != nil {
		return viewer{Requester: s.Requester}, nil
	}
	return viewer{}, errcode.New(kerr.BrokerNotAvailable, "more than %d users have just logged in; try again", maxSessions)
}

// login is how the HTTP side learns who is asking. asksCertificates says that the proxy's own listener does.
func (v *viewers) login(anonymous, asksCertificates bool, principalOf func(subject []byte) (string, error)) httpapi.Login {
	login := httpapi.Login{
		Anonymous: anonymous, Required: v.cluster.HasLogin || asksCertificates || len(v.own) > 0,
		CheckPassword: v.checkPassword, Principal: principalOf, HasUsers: func(context.Context) bool { return len(v.own) > 0 },
	}
	if v.cluster.HasLogin {
		login.Principal = func([]byte) (string, error) {
			return "", errors.New("a proxy cannot show your certificate to the cluster; give a user's name and password")
		}
	}
	return login
}

func (v *viewers) close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, s := range v.sessions {
		s.Close()
	}
	v.cluster.Own.Close()
	return nil
}
