package configsapi

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var listConfigResourcesAPI = api.Serve(0, 1, (*handlers).listConfigResources,
	api.OnCluster("DescribeConfigs on the cluster", acl.DescribeConfigs, refuseListConfigResources))

// listConfigResources serves ListConfigResources.
//
//	v0  lists only client metrics subscriptions, of which Weir has none
//	v1  lists the types that are asked for, or every type
func (h *handlers) listConfigResources(_ *sched.Task, _ api.Call, req *kmsg.ListConfigResourcesRequest) kmsg.Response {
	resp := kmsg.NewPtrListConfigResourcesResponse()
	if req.Version == 0 {
		return resp
	}
	for _, kind := range req.ResourceTypes {
		if !slices.Contains(configResourceTypes, kmsg.ConfigResourceType(kind)) {
			resp.ErrorCode = kerr.UnsupportedVersion.Code
			return resp
		}
	}
	list := func(kind kmsg.ConfigResourceType, names ...string) {
		if len(req.ResourceTypes) > 0 && !slices.Contains(req.ResourceTypes, int8(kind)) {
			return
		}
		for _, name := range names {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
		}
	}
	image := h.Catalog.Image()
	var topics []string
	for topic := range image.Topics() {
		topics = append(topics, topic.Name)
	}
	list(kmsg.ConfigResourceTypeGroupConfig, image.ConfiguredGroups()...)
	list(kmsg.ConfigResourceTypeBrokerLogger, strconv.Itoa(int(h.Router.Self())))
	list(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(h.Router.Self())))
	list(kmsg.ConfigResourceTypeTopic, topics...)
	return resp
}

func refuseListConfigResources(_ *kmsg.ListConfigResourcesRequest, code int16, _ *string) kmsg.Response {
	return &kmsg.ListConfigResourcesResponse{ErrorCode: code}
}
