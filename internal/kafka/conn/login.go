package conn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/security/sasl"
)

// loginStage is how far a connection has come in showing who its client is.
type loginStage int

const (
	loginNew        loginStage = iota
	loginHandshake             // takes ApiVersions and SaslHandshake
	loginTokens                // takes SaslAuthenticate
	loginBareTokens            // after SaslHandshake v0, takes frames that hold a token and no request
	loginDone                  // takes anything, until the session expires
	loginFailed                // takes nothing
)

// login belongs to a connection's reader, on which the SASL handlers run too. So each
// request is admitted, and given its caller, after all that the client sent before it.
type login struct {
	stage     loginStage
	mechanism string
	exchange  sasl.Exchange
	user      string    // whom SASL has proven, who cannot change
	renewedAt time.Time // when the latest re-authentication began
	expires   time.Time // zero for never
	settled   sched.Signal
	// In a proxy, relayToken takes so many more bare tokens.
	relayToken    TokenRelay
	tokensToRelay int
}

// logIn does what cannot be done by a request. It returns a job in place of the next request, or none.
func (c *connection) logIn(t *sched.Task, frames *wire.Reader) (*job, error) {
	if c.login.stage == loginNew {
		if err := c.greet(t); err != nil {
			return nil, err
		}
	}
	switch c.login.stage {
	case loginFailed:
		return new(lastJob()), nil
	case loginBareTokens:
		return c.readBareToken(t, frames)
	default:
		return nil, nil
	}
}

// greet does the TLS handshake, if there is one.
func (c *connection) greet(t *sched.Task) error {
	encrypted, usesTLS := c.socket.(sys.EncryptedConn)
	if usesTLS || c.listener.UsesSASL {
		c.scope.Go("login deadline", c.enforceLoginDeadline)
	}
	if usesTLS {
		subject, err := encrypted.Handshake(t)
		if err == nil && subject != nil && !c.listener.UsesSASL {
			c.caller.Principal, err = CertificatePrincipal(c.listener.Settings, subject)
		}
		if err != nil {
			// A port check says nothing before it leaves, and is no news.
			if !errors.Is(err, io.EOF) && t.Err() == nil {
				c.failLogin(fmt.Errorf("TLS: %w", err))
				c.delayFailure(t) // which also lets the client read the alert before a reset overtakes it
			}
			return err
		}
	}
	if c.listener.UsesSASL {
		c.login.stage = loginHandshake
	} else {
		c.login.stage = loginDone
		c.login.settled.Notify()
	}
	return nil
}

func (c *connection) enforceLoginDeadline(t *sched.Task) {
	timeout := config.AuthenticationTimeout.Get(c.listener.Settings)
	if errors.Is(t.Wait(&c.login.settled, t.Now().Add(timeout)), sched.ErrDeadline) {
		c.warnOfLogin(fmt.Errorf("it had not finished after %v", timeout))
		c.scope.Cancel()
	}
}

// permit judges a request by its key and size, before anything is allocated for it or decoded.
func (c *connection) permit(t *sched.Task, key kmsg.Key, size int) error {
	l := &c.login
	switch {
	case l.stage == loginDone && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate:
		if !l.expires.IsZero() && t.Now().After(l.expires) {
			return &wire.ProtocolError{Reason: "the session of " + l.user + " has expired, and the client did not authenticate again"}
		}
		return nil
	case key == kmsg.SASLHandshake, key == kmsg.SASLAuthenticate && l.stage != loginHandshake, key == kmsg.ApiVersions && l.stage == loginHandshake:
		return c.checkLoginSize(size)
	}
	return &wire.ProtocolError{Reason: fmt.Sprintf("the client sent %s before it had authenticated, and the listener %s needs SASL", key.Name(), c.listener.Name)}
}

func (c *connection) checkLoginSize(size int) error {
	if limit := config.SASLMaxReceiveBytes.Get(c.listener.Settings); size < 0 || size > limit {
		return &wire.ProtocolError{Reason: fmt.Sprintf("a request to authenticate declares %d bytes, and %s is %d", size, config.SASLMaxReceiveBytes.Name(), limit)}
	}
	return nil
}

// readBareToken serves the oldest form of SASL, which has no way to report a failure but to close.
func (c *connection) readBareToken(t *sched.Task, frames *wire.Reader) (*job, error) {
	var prefix [4]byte
	if err := frames.Fill(t, prefix[:]); err != nil {
		return nil, err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix[:])))
	if err := c.checkLoginSize(size); err != nil {
		return nil, err
	}
	token := make([]byte, size)
	if err := frames.Fill(t, token); err != nil {
		return nil, err
	}
	if c.login.tokensToRelay > 0 {
		return c.relayBareToken(t, token), nil
	}
	reply, refusal := c.stepLogin(t, token)
	return &job{Reply: Reply{Finish: func(t *sched.Task) kmsg.Response {
		if refusal != nil {
			c.delayFailure(t)
			return nil
		}
		if c.socket.Write(t, binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply) != nil {
			return nil
		}
		return NoResponse
	}}}, nil
}

// stepLogin gives the mechanism the client's next token.
func (c *connection) stepLogin(t *sched.Task, token []byte) (reply []byte, err error) {
	l := &c.login
	var user string
	if l.mechanism == sasl.Plain {
		err = c.server.hashing(t, func() (err error) {
			reply, user, err = l.exchange.Step(token)
			return err
		})
	} else {
		reply, user, err = l.exchange.Step(token)
	}
	if user != "" && l.user != "" && user != l.user {
		err = fmt.Errorf("a connection of %s cannot become one of %s", l.user, user)
	}
	if err != nil {
		c.failLogin(err)
		return nil, err
	}
	if user != "" {
		l.stage = loginDone
		l.exchange = nil
		l.user = user
		c.caller.Principal = UserPrincipal(user)
		if lifetime := c.listener.SessionLifetimes[l.mechanism]; lifetime > 0 {
			l.expires = t.Now().Add(lifetime)
		}
		l.settled.Notify()
	}
	return reply, nil
}

// failLogin has the connection close, once the requests so far are answered.
func (c *connection) failLogin(cause error) {
	c.login.stage = loginFailed
	c.warnOfLogin(cause)
}

func (c *connection) warnOfLogin(cause error) {
	c.server.env.Logger.Warn("a client failed to authenticate", "client", c.socket.RemoteAddr().String(), "listener", c.listener.Name, "reason", cause.Error())
}

// delayFailure slows a client that tries again at once, or guesses.
func (c *connection) delayFailure(t *sched.Task) {
	if delay := config.FailedAuthenticationDelay.Get(c.listener.Settings); delay > 0 {
		_ = t.Sleep(delay) // a connection that closes meanwhile is spared the wait
	}
}

// answerLogin responds to a SASL request, late if that has failed the login.
func (c *connection) answerLogin(response kmsg.Response) Finisher {
	failed := c != nil && c.login.stage == loginFailed
	return func(t *sched.Task) kmsg.Response {
		if failed {
			c.delayFailure(t)
		}
		return response
	}
}
