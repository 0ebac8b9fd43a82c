package securityapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// maxACLsPerRequest is Kafka's bound on the ACLs that one request creates or deletes.
const maxACLsPerRequest = 10_000

var createACLsAPI = api.Serve(1, 3, (*handlers).createACLs,
	api.OnCluster("Alter on the cluster", acl.Alter, refuseCreateACLs))

// createACLs serves CreateAcls. An ACL that exists already is no error.
func (h *handlers) createACLs(t *sched.Task, c api.Call, req *kmsg.CreateACLsRequest) kmsg.Response {
	if err := h.checkACLRequest(len(req.Creations)); err != nil {
		return refuseCreateACLs(req, errcode.Of(err), errcode.Message(err))
	}
	bindings := api.Mapped(req.Creations, acl.Created)
	resp := kmsg.NewPtrCreateACLsResponse()
	for i, err := range h.Controller.ChangeEach(t, len(bindings), false, func(draft *meta.Draft, i int) error { return draft.CreateACL(bindings[i]) }) {
		result := kmsg.CreateACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		if err == nil {
			result.ErrorMessage = new("")
			h.Logger.Info("ACL created", "acl", bindings[i].String(), "by", c.Caller.Principal)
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}

func (h *handlers) checkACLRequest(count int) error {
	switch {
	case !h.Authorizer.IsEnabled():
		return errcode.New(kerr.SecurityDisabled, "ACLs are off; start the broker with %s=%s", config.AuthorizerClass.Name(), config.StandardAuthorizer)
	case count > maxACLsPerRequest:
		return errcode.New(kerr.InvalidRequest, "one request can create or delete %d ACLs at most; split it", maxACLsPerRequest)
	}
	return nil
}

func refuseCreateACLs(req *kmsg.CreateACLsRequest, code int16, message *string) kmsg.Response {
	return &kmsg.CreateACLsResponse{Results: slices.Repeat([]kmsg.CreateACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}, len(req.Creations))}
}
