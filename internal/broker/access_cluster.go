package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/security/acl"
)

func guardDescribeCluster(a *access, _ *kmsg.DescribeClusterRequest) ruling {
	return amend(func(resp *kmsg.DescribeClusterResponse) { a.narrowOnCluster(&resp.ClusterAuthorizedOperations) })
}

func (a *access) narrowOnCluster(operations *int32) {
	if *operations > 0 && a.need(acl.Describe, acl.Cluster) != nil {
		*operations = 0
	}
	a.narrow(operations, acl.Cluster)
}

func (a *access) needOnSettings(operation acl.Operation, kind kmsg.ConfigResourceType, name string) error {
	switch {
	case kind == kmsg.ConfigResourceTypeTopic:
		return a.need(operation, acl.Topic(name))
	case kind == kmsg.ConfigResourceTypeGroupConfig:
		return a.need(operation, acl.Group(name))
	case slices.Contains(configResourceTypes, kind):
		return a.need(operation, acl.Cluster)
	default:
		return errUnknownResourceType(kind)
	}
}

func guardDescribeConfigs(a *access, req *kmsg.DescribeConfigsRequest) ruling {
	denied := withhold(&req.Resources, func(resource kmsg.DescribeConfigsRequestResource) error {
		return a.needOnSettings(acl.DescribeConfigs, resource.ResourceType, resource.ResourceName)
	}, func(resource kmsg.DescribeConfigsRequestResource, err error) kmsg.DescribeConfigsResponseResource {
		return kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	})
	return amend(func(resp *kmsg.DescribeConfigsResponse) { resp.Resources = append(resp.Resources, denied...) })
}

func guardAlterConfigs(a *access, req *kmsg.AlterConfigsRequest) ruling {
	denied := withhold(&req.Resources, func(resource kmsg.AlterConfigsRequestResource) error {
		return a.needOnSettings(acl.AlterConfigs, resource.ResourceType, resource.ResourceName)
	}, func(resource kmsg.AlterConfigsRequestResource, err error) kmsg.AlterConfigsResponseResource {
		return kmsg.AlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	})
	return amend(func(resp *kmsg.AlterConfigsResponse) { resp.Resources = append(resp.Resources, denied...) })
}

func guardIncrementalAlterConfigs(a *access, req *kmsg.IncrementalAlterConfigsRequest) ruling {
	denied := withhold(&req.Resources, func(resource kmsg.IncrementalAlterConfigsRequestResource) error {
		return a.needOnSettings(acl.AlterConfigs, resource.ResourceType, resource.ResourceName)
	}, func(resource kmsg.IncrementalAlterConfigsRequestResource, err error) kmsg.IncrementalAlterConfigsResponseResource {
		return kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	})
	return amend(func(resp *kmsg.IncrementalAlterConfigsResponse) { resp.Resources = append(resp.Resources, denied...) })
}

func refuseListConfigResources(_ *kmsg.ListConfigResourcesRequest, code int16, _ *string) kmsg.Response {
	return &kmsg.ListConfigResourcesResponse{ErrorCode: code}
}

func refuseDescribeLogDirs(_ *kmsg.DescribeLogDirsRequest, code int16, _ *string) kmsg.Response {
	return &kmsg.DescribeLogDirsResponse{ErrorCode: code}
}

func refuseDescribeClientQuotas(_ *kmsg.DescribeClientQuotasRequest, code int16, message *string) kmsg.Response {
	return &kmsg.DescribeClientQuotasResponse{ErrorCode: code, ErrorMessage: message}
}

func refuseDescribeUsers(req *kmsg.DescribeUserSCRAMCredentialsRequest, code int16, message *string) kmsg.Response {
	row := kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: code, ErrorMessage: message}
	return &kmsg.DescribeUserSCRAMCredentialsResponse{
		ErrorCode: code, ErrorMessage: message, Results: slices.Repeat([]kmsg.DescribeUserSCRAMCredentialsResponseResult{row}, len(req.Users)),
	}
}

func refuseAlterUsers(req *kmsg.AlterUserSCRAMCredentialsRequest, code int16, message *string) kmsg.Response {
	users, _ := distinct(slices.Concat(
		mapped(req.Deletions, func(change kmsg.AlterUserSCRAMCredentialsRequestDeletion) string { return change.Name }),
		mapped(req.Upsertions, func(change kmsg.AlterUserSCRAMCredentialsRequestUpsertion) string { return change.Name }),
	), itself)
	return &kmsg.AlterUserSCRAMCredentialsResponse{Results: mapped(users, func(user string) kmsg.AlterUserSCRAMCredentialsResponseResult {
		return kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: code, ErrorMessage: message}
	})}
}
