package broker

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
)

// v1 adds the type of key, v4 takes many keys, and v6 adds share state.
var _ = serve(0, 6, (*Broker).findCoordinator)

// The types of key.
const (
	groupKey       = 0
	transactionKey = 1
	shareStateKey  = 2
)

func (b *Broker) findCoordinator(t *sched.Task, c *call, req *kmsg.FindCoordinatorRequest) kmsg.Response {
	resp := kmsg.NewPtrFindCoordinatorResponse()
	if req.Version >= 4 {
		for _, key := range req.CoordinatorKeys {
			resp.Coordinators = append(resp.Coordinators, b.locateCoordinator(t, c, req, key))
		}
		return resp
	}
	found := b.locateCoordinator(t, c, req, req.CoordinatorKey)
	resp.NodeID, resp.Host, resp.Port, resp.ErrorCode, resp.ErrorMessage = found.NodeID, found.Host, found.Port, found.ErrorCode, found.ErrorMessage
	if found.ErrorCode == 0 {
		resp.ErrorMessage = new("NONE") // as Kafka has it in these versions
	}
	return resp
}

// locateCoordinator creates the coordinator's topic if need be, where Kafka would have the client ask again.
func (b *Broker) locateCoordinator(t *sched.Task, c *call, req *kmsg.FindCoordinatorRequest, key string) kmsg.FindCoordinatorResponseCoordinator {
	var node int32
	var err error
	switch {
	case req.CoordinatorType == groupKey:
		node, err = b.coordinatorNode(t, meta.OffsetsTopic, key)
	case req.CoordinatorType == transactionKey:
		node, err = b.coordinatorNode(t, meta.TransactionsTopic, key)
	case req.CoordinatorType != shareStateKey:
		err = errcode.New(kerr.InvalidRequest, "there is no coordinator of type %d", req.CoordinatorType)
	case req.Version < 6 || !isShareStateKey(key):
		err = errcode.New(kerr.InvalidRequest, "share state is found with version 6 and a key of the form GROUP:TOPIC_ID:PARTITION")
	default:
		parts := strings.Split(key, ":")
		node, err = b.coordinatorNode(t, meta.ShareStateTopic, strings.Join(parts[:len(parts)-2], ":"))
	}
	address, reachable := b.addressOf(c, b.Image(), node)
	if err == nil && !reachable {
		err = kerr.CoordinatorNotAvailable
	}
	if err != nil {
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: node, Host: address.host, Port: address.port, ErrorMessage: new("")}
}

func isShareStateKey(key string) bool {
	parts := strings.Split(key, ":") // the group id may have colons of its own
	last := len(parts) - 1
	if last < 2 || strings.TrimSpace(strings.Join(parts[:last-1], ":")) == "" {
		return false
	}
	id, idErr := base64.RawURLEncoding.DecodeString(parts[last-1])
	_, indexErr := strconv.ParseInt(parts[last], 10, 32)
	return idErr == nil && len(id) == 16 && indexErr == nil
}
