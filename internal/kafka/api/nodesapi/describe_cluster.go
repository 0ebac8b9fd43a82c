package nodesapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
)

// The kinds of endpoint that a client can mean to reach.
const (
	brokerEndpoint     = 1
	controllerEndpoint = 2
)

var describeClusterAPI = api.Serve(0, 2, (*handlers).describeCluster,
	api.Guarded("Nothing; Describe on the cluster to be told the authorized operations", guardDescribeCluster))

// describeCluster serves DescribeCluster.
//
//	v1  the client says which kind of endpoint it means to reach
//	v2  nodes that are down can be listed too
func (h *handlers) describeCluster(_ *sched.Task, c api.Call, req *kmsg.DescribeClusterRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.Version > 0 && req.EndpointType != brokerEndpoint {
		resp.ErrorCode = kerr.UnsupportedEndpointType.Code
		if req.EndpointType == controllerEndpoint {
			resp.ErrorCode = kerr.MismatchedEndpointType.Code
		}
		resp.ErrorMessage = new("this endpoint is a broker; connect to it as one, with bootstrap.servers")
		return resp
	}
	image := h.Catalog.Image()
	resp.EndpointType = brokerEndpoint
	resp.ClusterID = image.ClusterID()
	resp.ControllerID = h.Addresses.Controller(c, image)
	for _, node := range h.Addresses.All(c, image, req.IncludeFencedBrokers) {
		isDown := req.IncludeFencedBrokers && !h.Router.IsServing(node.ID)
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: node.ID, Host: node.Host, Port: node.Port, Rack: node.Rack, IsFenced: isDown})
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = api.ClusterOperations
	}
	return resp
}

func guardDescribeCluster(a *api.Access, _ *kmsg.DescribeClusterRequest) api.Ruling {
	return api.Amend(func(resp *kmsg.DescribeClusterResponse) { a.NarrowOnCluster(&resp.ClusterAuthorizedOperations) })
}
