package securityapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

var deleteACLsAPI = api.Serve(1, 3, (*handlers).deleteACLs,
	api.OnCluster("Alter on the cluster", acl.Alter, refuseDeleteACLs))

// deleteACLs serves DeleteAcls. Each filter is answered with all that it matched, whichever others did too.
func (h *handlers) deleteACLs(t *sched.Task, c api.Call, req *kmsg.DeleteACLsRequest) kmsg.Response {
	if err := h.checkACLRequest(len(req.Filters)); err != nil {
		return refuseDeleteACLs(req, errcode.Of(err), errcode.Message(err))
	}
	// Filters may have to read every ACL, so they do it outside the controller's lock. An image
	// that lagged would let an ACL outlive a deletion that was answered as done.
	if err := h.Controller.CatchUp(t, t.Now().Add(coord.CommitTimeout)); err != nil {
		return refuseDeleteACLs(req, errcode.Of(err), errcode.Message(err))
	}
	resp := kmsg.NewPtrDeleteACLsResponse()
	stored := h.Catalog.Image().ACLs()
	var doomed []acl.Binding
	for _, asked := range req.Filters {
		filter := acl.Deleting(asked)
		err := filter.Check()
		result := kmsg.DeleteACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		if err == nil {
			matched := slices.Collect(stored.Matching(filter))
			doomed, result.MatchingACLs = append(doomed, matched...), api.Mapped(matched, deletedRow)
		}
		resp.Results = append(resp.Results, result)
		if len(doomed) > maxACLsPerRequest {
			break
		}
	}
	err := h.checkACLRequest(len(doomed))
	if err == nil {
		err = h.Controller.ChangeMetadata(t, func(draft *meta.Draft) error {
			draft.HoldEverywhere() // even if nothing is doomed
			for _, binding := range doomed {
				draft.DeleteACL(binding)
			}
			return nil
		})
	}
	if err != nil {
		return refuseDeleteACLs(req, errcode.Of(err), errcode.Message(err))
	}
	for _, binding := range doomed {
		h.Logger.Info("ACL deleted", "acl", binding.String(), "by", c.Caller.Principal)
	}
	return resp
}

func deletedRow(binding acl.Binding) kmsg.DeleteACLsResponseResultMatchingACL {
	pattern, entry := binding.Pattern, binding.Entry
	return kmsg.DeleteACLsResponseResultMatchingACL{
		ResourceType: pattern.Type, ResourceName: pattern.Name, ResourcePatternType: pattern.Kind,
		Principal: entry.Principal, Host: entry.Host, Operation: entry.Operation, PermissionType: entry.Permission,
	}
}

func refuseDeleteACLs(req *kmsg.DeleteACLsRequest, code int16, message *string) kmsg.Response {
	return &kmsg.DeleteACLsResponse{Results: slices.Repeat([]kmsg.DeleteACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}, len(req.Filters))}
}
