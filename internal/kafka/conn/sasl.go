package conn

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/sasl"
)

// minRenewalInterval is Kafka's bound on how often one connection may authenticate again.
const minRenewalInterval = time.Second

// SASLHandshake serves that request, which must be pipelined.
func (call *Call) SASLHandshake(t *sched.Task, req *kmsg.SASLHandshakeRequest) Finisher {
	c, resp := call.connection, kmsg.NewPtrSASLHandshakeResponse()
	if c == nil || c.login.stage == loginDone && (c.login.expires.IsZero() || t.Now().Sub(c.login.renewedAt) < minRenewalInterval) {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return c.answerLogin(resp)
	}
	l, offered := &c.login, config.SASLMechanisms.Get(c.listener.Settings)
	switch renewing := l.stage == loginDone; {
	case l.stage == loginTokens:
		resp.ErrorCode = kerr.IllegalSaslState.Code
		c.failLogin(errors.New("it sent a second SaslHandshake"))
	case !slices.Contains(offered, req.Mechanism):
		resp.ErrorCode, resp.SupportedMechanisms = kerr.UnsupportedSaslMechanism.Code, offered
		c.failLogin(fmt.Errorf("it asked for the mechanism %.40q, and sasl.enabled.mechanisms has %v", req.Mechanism, offered))
	case renewing && req.Mechanism != l.mechanism:
		resp.SupportedMechanisms = offered
		c.failLogin(fmt.Errorf("a session of %s cannot be renewed with %s", l.mechanism, req.Mechanism))
	default:
		resp.SupportedMechanisms = offered
		l.stage, l.mechanism = loginTokens, req.Mechanism
		l.exchange = sasl.Begin(req.Mechanism, c.server.usersFor(c.listener.Security, req.Mechanism))
		if req.Version == 0 {
			l.stage = loginBareTokens
		}
		if renewing {
			l.renewedAt = t.Now()
		}
	}
	return c.answerLogin(resp)
}

// SASLAuthenticate serves that request, which must be pipelined.
func (call *Call) SASLAuthenticate(t *sched.Task, req *kmsg.SASLAuthenticateRequest) Finisher {
	c, resp := call.connection, kmsg.NewPtrSASLAuthenticateResponse()
	if c == nil || c.login.stage != loginTokens {
		resp.ErrorCode, resp.ErrorMessage = kerr.IllegalSaslState.Code, new("this connection is authenticated already, or its listener does not use SASL")
		return c.answerLogin(resp)
	}
	resp.ErrorMessage = new("") // as Kafka has it on success
	reply, err := c.stepLogin(t, req.SASLAuthBytes)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, errcode.Message(err)
	}
	if failure, ok := errors.AsType[*sasl.Failure](err); ok {
		resp.ErrorMessage = &failure.Public
	}
	resp.SASLAuthBytes = reply
	if c.login.stage == loginDone {
		resp.SessionLifetimeMillis = c.listener.SessionLifetimes[c.login.mechanism].Milliseconds()
	}
	return c.answerLogin(resp)
}
