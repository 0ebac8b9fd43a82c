package configsapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// Weir has no quotas, so no filter finds any. kafka-configs.sh asks this before it describes a user.
var describeClientQuotasAPI = api.Serve(0, 1, (*handlers).describeClientQuotas,
	api.OnCluster("DescribeConfigs on the cluster", acl.DescribeConfigs, refuseDescribeClientQuotas))

func (h *handlers) describeClientQuotas(*sched.Task, api.Call, *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	resp.ErrorMessage, resp.Entries = new(""), []kmsg.DescribeClientQuotasResponseEntry{}
	return resp
}

func refuseDescribeClientQuotas(_ *kmsg.DescribeClientQuotasRequest, code int16, message *string) kmsg.Response {
	return &kmsg.DescribeClientQuotasResponse{ErrorCode: code, ErrorMessage: message}
}
