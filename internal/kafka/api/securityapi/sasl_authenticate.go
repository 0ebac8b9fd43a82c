package securityapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// v1 tells the client how long its session lasts.
var saslAuthenticateAPI = api.ServePipelined(0, 2, (*handlers).saslAuthenticate, api.Open)

func (h *handlers) saslAuthenticate(t *sched.Task, c api.Call, req *kmsg.SASLAuthenticateRequest) conn.Finisher {
	return c.SASLAuthenticate(t, req)
}
