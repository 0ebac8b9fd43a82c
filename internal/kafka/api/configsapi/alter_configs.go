package configsapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var alterConfigsAPI = api.Serve(0, 2, (*handlers).alterConfigs,
	api.Guarded("AlterConfigs on each topic or group; for a broker, on the cluster", guardAlterConfigs))

// alterConfigs serves AlterConfigs, which replaces everything that is set on
// a resource: a setting that the request leaves out returns to its default.
func (h *handlers) alterConfigs(t *sched.Task, _ api.Call, req *kmsg.AlterConfigsRequest) kmsg.Response {
	changes := make([]kmsg.IncrementalAlterConfigsRequestResource, len(req.Resources))
	for i, resource := range req.Resources {
		changes[i].ResourceType, changes[i].ResourceName = resource.ResourceType, resource.ResourceName
		for _, entry := range resource.Configs {
			changes[i].Configs = append(changes[i].Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{
				Name: entry.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: entry.Value,
			})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for i, err := range h.editConfigs(t, changes, editOptions{replace: true, validateOnly: req.ValidateOnly}) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: changes[i].ResourceType, ResourceName: changes[i].ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

func guardAlterConfigs(a *api.Access, req *kmsg.AlterConfigsRequest) api.Ruling {
	denied := api.Withhold(&req.Resources, func(resource kmsg.AlterConfigsRequestResource) error {
		return needOnSettings(a, acl.AlterConfigs, resource.ResourceType, resource.ResourceName)
	}, func(resource kmsg.AlterConfigsRequestResource, err error) kmsg.AlterConfigsResponseResource {
		return kmsg.AlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	})
	return api.Amend(func(resp *kmsg.AlterConfigsResponse) { resp.Resources = append(resp.Resources, denied...) })
}
