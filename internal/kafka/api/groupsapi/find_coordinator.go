package groupsapi

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// v1 adds the type of key, v4 takes many keys, and v6 adds share state.
var findCoordinatorAPI = api.Serve(0, 6, (*handlers).findCoordinator,
	api.Guarded("Describe on each group or transactional id; for share state, ClusterAction on the cluster", guardFindCoordinator))

// The types of key.
const (
	groupKey       = 0
	transactionKey = 1
	shareStateKey  = 2
)

func (h *handlers) findCoordinator(t *sched.Task, c api.Call, req *kmsg.FindCoordinatorRequest) kmsg.Response {
	resp := kmsg.NewPtrFindCoordinatorResponse()
	if req.Version >= 4 {
		for _, key := range req.CoordinatorKeys {
			resp.Coordinators = append(resp.Coordinators, h.locateCoordinator(t, c, req, key))
		}
		return resp
	}
	found := h.locateCoordinator(t, c, req, req.CoordinatorKey)
	resp.NodeID = found.NodeID
	resp.Host = found.Host
	resp.Port = found.Port
	resp.ErrorCode = found.ErrorCode
	resp.ErrorMessage = found.ErrorMessage
	if found.ErrorCode == 0 {
		resp.ErrorMessage = new("NONE") // as Kafka has it in these versions
	}
	return resp
}

// locateCoordinator creates the coordinator's topic if need be, where Kafka would have the client ask again.
func (h *handlers) locateCoordinator(t *sched.Task, c api.Call, req *kmsg.FindCoordinatorRequest, key string) kmsg.FindCoordinatorResponseCoordinator {
	var node int32
	var err error
	switch {
	case req.CoordinatorType == groupKey:
		node, err = h.Topics.Locate(t, meta.OffsetsTopic, key)
	case req.CoordinatorType == transactionKey:
		node, err = h.Topics.Locate(t, meta.TransactionsTopic, key)
	case req.CoordinatorType != shareStateKey:
		err = errcode.New(kerr.InvalidRequest, "there is no coordinator of type %d", req.CoordinatorType)
	case req.Version < 6 || !isShareStateKey(key):
		err = errcode.New(kerr.InvalidRequest, "share state is found with version 6 and a key of the form GROUP:TOPIC_ID:PARTITION")
	default:
		parts := strings.Split(key, ":")
		node, err = h.Topics.Locate(t, meta.ShareStateTopic, strings.Join(parts[:len(parts)-2], ":"))
	}
	address, reachable := h.Addresses.Of(c, h.Catalog.Image(), node)
	if err == nil && !reachable {
		err = kerr.CoordinatorNotAvailable
	}
	if err != nil {
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: node, Host: address.Host, Port: address.Port, ErrorMessage: new("")}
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

func guardFindCoordinator(a *api.Access, req *kmsg.FindCoordinatorRequest) api.Ruling {
	judge := func(key string) error {
		switch {
		case req.CoordinatorType == groupKey:
			return a.Need(acl.Describe, acl.Group(key))
		case req.CoordinatorType == transactionKey:
			return a.Need(acl.Describe, acl.TransactionalID(key))
		case req.CoordinatorType == shareStateKey && req.Version >= 6:
			return a.Need(acl.ClusterAction, acl.Cluster)
		}
		return nil // there is no such coordinator to find
	}
	if req.Version < 4 {
		if err := judge(req.CoordinatorKey); err != nil {
			return api.Refuse(&kmsg.FindCoordinatorResponse{NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
		}
		return api.Ruling{}
	}
	denied := api.Withhold(&req.CoordinatorKeys, judge, func(key string, err error) kmsg.FindCoordinatorResponseCoordinator {
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	return api.Amend(func(resp *kmsg.FindCoordinatorResponse) { resp.Coordinators = append(resp.Coordinators, denied...) })
}
