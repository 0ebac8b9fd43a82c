package securityapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var describeACLsAPI = api.Serve(1, 3, (*handlers).describeACLs,
	api.OnCluster("Describe on the cluster", acl.Describe, refuseDescribeACLs))

func (h *handlers) describeACLs(_ *sched.Task, _ api.Call, req *kmsg.DescribeACLsRequest) kmsg.Response {
	filter := acl.Filter{
		Type: req.ResourceType, Name: req.ResourceName, Kind: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, Permission: req.PermissionType,
	}
	if err := cmp.Or(h.checkACLRequest(0), filter.Check()); err != nil {
		return refuseDescribeACLs(req, errcode.Of(err), errcode.Message(err))
	}
	resp := &kmsg.DescribeACLsResponse{ErrorMessage: new("")}
	var pattern acl.Pattern
	for binding := range h.Catalog.Image().ACLs().Matching(filter) {
		if binding.Pattern != pattern {
			pattern = binding.Pattern
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{ResourceType: pattern.Type, ResourceName: pattern.Name, ResourcePatternType: pattern.Kind})
		}
		entry, resource := binding.Entry, &resp.Resources[len(resp.Resources)-1]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: entry.Principal, Host: entry.Host, Operation: entry.Operation, PermissionType: entry.Permission,
		})
	}
	return resp
}

func refuseDescribeACLs(_ *kmsg.DescribeACLsRequest, code int16, message *string) kmsg.Response {
	return &kmsg.DescribeACLsResponse{ErrorCode: code, ErrorMessage: message}
}
