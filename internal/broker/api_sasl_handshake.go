package broker

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/sasl"
)

// After v0 the tokens travel bare, and after v1 in SaslAuthenticate. librdkafka uses SASL only if v0 is listed.
var _ = servePipelined(0, 1, (*Broker).saslHandshake)

// minRenewalInterval is Kafka's bound on how often one connection may authenticate again.
const minRenewalInterval = time.Second

func (b *Broker) saslHandshake(t *sched.Task, call *call, req *kmsg.SASLHandshakeRequest) finisher {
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
		l.exchange = sasl.Begin(req.Mechanism, b.usersFor(c.listener.Security, req.Mechanism))
		if req.Version == 0 {
			l.stage = loginBareTokens
		}
		if renewing {
			l.renewedAt = t.Now()
		}
	}
	return c.answerLogin(resp)
}
