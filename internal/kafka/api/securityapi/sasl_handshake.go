package securityapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// After v0 the tokens travel bare, and after v1 in SaslAuthenticate. librdkafka uses SASL only if v0 is listed.
var saslHandshakeAPI = api.ServePipelined(0, 1, (*handlers).saslHandshake, api.Open)

func (h *handlers) saslHandshake(t *sched.Task, c api.Call, req *kmsg.SASLHandshakeRequest) conn.Finisher {
	return c.SASLHandshake(t, req)
}
