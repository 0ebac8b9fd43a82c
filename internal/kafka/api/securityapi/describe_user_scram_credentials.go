package securityapi

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var describeUserScramCredentialsAPI = api.Serve(0, 0, (*handlers).describeUserScramCredentials,
	api.OnCluster("Describe on the cluster", acl.Describe, refuseDescribeUsers))

func (h *handlers) describeUserScramCredentials(_ *sched.Task, _ api.Call, req *kmsg.DescribeUserSCRAMCredentialsRequest) kmsg.Response {
	type info = kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo
	image := h.Catalog.Image()
	var names []string
	for _, user := range req.Users {
		names = append(names, user.Name)
	}
	if len(names) == 0 {
		names = image.Users()
	}
	names, repeated := api.Distinct(names, api.Itself)
	resp := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse()
	resp.ErrorMessage = new("") // as Kafka has it on success, here and in each row
	for _, name := range names {
		var infos []info
		var err error
		switch credentials := image.Credentials(name); {
		case repeated[name]:
			err = errcode.New(kerr.DuplicateResource, "user %.300q is named twice", name)
		case len(credentials) == 0:
			err = errcode.New(kerr.ResourceNotFound, "user %.300q does not exist", name)
		default:
			for _, c := range credentials {
				infos = append(infos, info{Mechanism: int8(c.Mechanism), Iterations: c.Iterations})
			}
			slices.SortFunc(infos, func(a, b info) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
		}
		resp.Results = append(resp.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name, ErrorCode: errcode.Of(err), ErrorMessage: cmp.Or(errcode.Message(err), new("")), CredentialInfos: infos})
	}
	return resp
}

func refuseDescribeUsers(req *kmsg.DescribeUserSCRAMCredentialsRequest, code int16, message *string) kmsg.Response {
	row := kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: code, ErrorMessage: message}
	return &kmsg.DescribeUserSCRAMCredentialsResponse{
		ErrorCode: code, ErrorMessage: message, Results: slices.Repeat([]kmsg.DescribeUserSCRAMCredentialsResponseResult{row}, len(req.Users)),
	}
}
