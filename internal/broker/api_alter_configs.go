package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

var _ = serve(0, 2, (*Broker).alterConfigs)

// alterConfigs serves AlterConfigs, which replaces everything that is set on
// a resource: a setting that the request leaves out returns to its default.
func (b *Broker) alterConfigs(t *sched.Task, _ *call, req *kmsg.AlterConfigsRequest) kmsg.Response {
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
	for i, err := range b.editConfigs(t, changes, editOptions{replace: true, validateOnly: req.ValidateOnly}) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: changes[i].ResourceType, ResourceName: changes[i].ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}
