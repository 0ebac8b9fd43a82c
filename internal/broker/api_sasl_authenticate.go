package broker

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/security/sasl"
)

// v1 tells the client how long its session lasts.
var _ = servePipelined(0, 2, (*Broker).saslAuthenticate)

func (b *Broker) saslAuthenticate(t *sched.Task, call *call, req *kmsg.SASLAuthenticateRequest) finisher {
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
	if resp.SASLAuthBytes = reply; c.login.stage == loginDone {
		resp.SessionLifetimeMillis = c.listener.SessionLifetimes[c.login.mechanism].Milliseconds()
	}
	return c.answerLogin(resp)
}
