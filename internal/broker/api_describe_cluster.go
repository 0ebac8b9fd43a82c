package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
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
//	v2  nodes that are down can be listed too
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
	resp.EndpointType, resp.ClusterID, resp.ControllerID = brokerEndpoint, image.ClusterID(), b.controllerForClients(image)
	for _, node := range b.addresses(c, image, req.IncludeFencedBrokers) {
		isDown := req.IncludeFencedBrokers && b.cluster != nil && !b.cluster.network.Alive(node.id)
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: node.id, Host: node.host, Port: node.port, Rack: node.rack, IsFenced: isDown})
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations
	}
	return resp
}
