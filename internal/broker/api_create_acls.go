package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// maxACLsPerRequest is Kafka's bound on the ACLs that one request creates or deletes.
const maxACLsPerRequest = 10_000

var _ = serve(1, 3, (*Broker).createACLs)

// createACLs serves CreateAcls. An ACL that exists already is no error.
func (b *Broker) createACLs(t *sched.Task, c *call, req *kmsg.CreateACLsRequest) kmsg.Response {
	if err := b.checkACLRequest(len(req.Creations)); err != nil {
		return refuseCreateACLs(req, errcode.Of(err), errcode.Message(err))
	}
	bindings := mapped(req.Creations, acl.Created)
	resp := kmsg.NewPtrCreateACLsResponse()
	for i, err := range b.changeEach(t, len(bindings), false, func(draft *meta.Draft, i int) error { return draft.CreateACL(bindings[i]) }) {
		result := kmsg.CreateACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		if err == nil {
			result.ErrorMessage = new("")
			b.logger.Info("ACL created", "acl", bindings[i].String(), "by", c.caller.Principal)
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}

func (b *Broker) checkACLRequest(count int) error {
	switch {
	case !b.authorizer.enabled:
		return errcode.New(kerr.SecurityDisabled, "ACLs are off; start the broker with %s=%s", config.AuthorizerClass.Name(), config.StandardAuthorizer)
	case count > maxACLsPerRequest:
		return errcode.New(kerr.InvalidRequest, "one request can create or delete %d ACLs at most; split it", maxACLsPerRequest)
	}
	return nil
}

func refuseCreateACLs(req *kmsg.CreateACLsRequest, code int16, message *string) kmsg.Response {
	return &kmsg.CreateACLsResponse{Results: slices.Repeat([]kmsg.CreateACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}, len(req.Creations))}
}
