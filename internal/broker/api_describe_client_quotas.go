package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// Weir has no quotas, so no filter finds any. kafka-configs.sh asks this before it describes a user.
var _ = serve(0, 1, (*Broker).describeClientQuotas)

func (b *Broker) describeClientQuotas(*sched.Task, *call, *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	resp.ErrorMessage, resp.Entries = new(""), []kmsg.DescribeClientQuotasResponseEntry{}
	return resp
}
