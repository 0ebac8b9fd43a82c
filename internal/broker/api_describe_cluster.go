package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/sched"
)

// The kinds of endpoint that a client can mean to reach.
const (
	brokerEndpoint     = 1
	controllerEndpoint = 2
)

var _ = serve(0, 2, (*Broker).describeCluster)

// describeCluster serves DescribeCluster.
//
//	v1  the client says which kind of endpoint it means to reach
func (b *Broker) describeCluster(_ *sched.Task, c *call, req *kmsg.DescribeClusterRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.Version > 0 && req.EndpointType != brokerEndpoint {
		resp.ErrorCode = kerr.UnsupportedEndpointType.Code
		if req.EndpointType == controllerEndpoint {
			resp.ErrorCode = kerr.MismatchedEndpointType.Code
		}
		resp.ErrorMessage = new("this endpoint is a broker; connect to it as one, with bootstrap.servers")
		return resp
	}
	image := b.Image()
	resp.EndpointType, resp.ClusterID, resp.ControllerID = brokerEndpoint, image.ClusterID(), b.nodeID
	host, port := c.endpoint()
	resp.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: b.nodeID, Host: host, Port: port, Rack: rack(image)}}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations
	}
	return resp
}
