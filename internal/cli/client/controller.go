package client

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ControllerFlag names the flag that AddController adds.
const ControllerFlag = "bootstrap-controller"

// controllerEndpoint is DescribeCluster's number for a controller's listener.
const controllerEndpoint = 2

// AddController adds --bootstrap-controller, for a tool whose requests a controller of Kafka's answers too.
func (f *Flags) AddController() {
	f.cmd.PersistentFlags().String(ControllerFlag, "", "Kafka's controllers to connect to in place of brokers, as `HOST:PORT,...`; in Weir, any node's address for clients")
	f.Shortcut(ControllerFlag, "bootstrap.servers")
}

// IsController tells whether the client speaks to a controller of Kafka's, which knows no Metadata and routes nothing.
func (c *Client) IsController() bool { return c.controller != nil }

// Request sends a request to the node that should answer it.
func (c *Client) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if !c.IsController() {
		return c.Client.Request(ctx, request)
	}
	if describe, ok := request.(*kmsg.DescribeClusterRequest); ok {
		describe.EndpointType = controllerEndpoint
	}
	return c.controller.Request(ctx, request)
}

// RequestOf sends a request to one node, as DescribeCluster lists it.
func (c *Client) RequestOf(ctx context.Context, node kmsg.DescribeClusterResponseBroker, request kmsg.Request) (kmsg.Response, error) {
	direct, err := c.dialOnly(node)
	if err != nil {
		return nil, err
	}
	defer direct.Close()
	return direct.SeedBrokers()[0].Request(ctx, request)
}

func (c *Client) dialOnly(node kmsg.DescribeClusterResponseBroker) (*kgo.Client, error) {
	address := net.JoinHostPort(node.Host, strconv.Itoa(int(node.Port)))
	return kgo.NewClient(append(slices.Clone(c.Opts()), kgo.SeedBrokers(address))...)
}

// findController turns the client to the active controller. If the first node to answer
// is a broker, as every node of Weir's is, the client stays as it is.
func (c *Client) findController(ctx context.Context) (err error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.EndpointType = controllerEndpoint
	var quorum *kmsg.DescribeClusterResponse
	for _, seed := range c.SeedBrokers() {
		quorum, err = request.RequestWith(ctx, seed)
		if err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	if quorum.ErrorCode == kerr.MismatchedEndpointType.Code || quorum.Version == 0 {
		return c.Ping(ctx)
	}
	if err := Error(quorum.ErrorCode, quorum.ErrorMessage); err != nil {
		return err
	}
	active := slices.IndexFunc(quorum.Brokers, func(node kmsg.DescribeClusterResponseBroker) bool { return node.NodeID == quorum.ControllerID })
	if active < 0 {
		return fmt.Errorf("no controller is active: %w", kerr.NotController)
	}
	direct, err := c.dialOnly(quorum.Brokers[active])
	if err != nil {
		return err
	}
	c.Close()
	*c = *newClient(direct)
	c.controller = direct.SeedBrokers()[0]
	return nil
}
