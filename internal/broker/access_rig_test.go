package broker_test

import (
	"maps"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/sim/node"
)

const (
	admin = "User:admin"
	alice = "User:alice"
)

var clientAddress = netip.MustParseAddr("192.0.2.7")

// accessRig is a dataRig with ACLs on. Its connection is a super user's, and others ask through the same dispatch.
type accessRig struct {
	*dataRig
	log *strings.Builder
}

func withACLs(t *testing.T, settings map[string]string, test func(*accessRig)) {
	t.Helper()
	all := map[string]string{
		"authorizer.class.name": config.StandardAuthorizer, "super.users": admin + ";" + conn.Anonymous,
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "share.coordinator.state.topic.num.partitions": "1",
	}
	maps.Copy(all, settings)
	log := new(strings.Builder)
	withData(t, node.Options{Settings: all, Log: log}, func(r *dataRig) { test(&accessRig{r, log}) })
}

// as sends a request at its version, or at the highest if that is 0, with only the fields that the version has.
func as[R kmsg.Response](r *accessRig, principal string, request kmsg.Request) R {
	r.Helper()
	for _, api := range broker.APIs() {
		if api.Key.Int16() == request.Key() && request.GetVersion() == 0 {
			request.SetVersion(api.MaxVersion)
		}
	}
	decoded := kmsg.RequestForKey(request.Key())
	decoded.SetVersion(request.GetVersion())
	r.ok(decoded.ReadFrom(request.AppendTo(nil)))
	response, err := r.node.Broker.Ask(r.task, conn.Caller{Principal: principal, Address: clientAddress}, r.node.Broker.NodeID(), decoded)
	r.ok(err)
	return response.(R)
}

// right is an operation on a resource.
type right struct {
	operation acl.Operation
	resource  acl.Resource
}

func (g right) to(principal string, permission kmsg.ACLPermissionType) acl.Binding {
	return acl.Binding{
		Pattern: acl.Pattern{Resource: g.resource, Kind: acl.Literal},
		Entry:   acl.Entry{Principal: principal, Host: acl.Wildcard, Operation: g.operation, Permission: permission},
	}
}

func (r *accessRig) store(bindings ...acl.Binding) {
	r.Helper()
	request := kmsg.NewPtrCreateACLsRequest()
	for _, binding := range bindings {
		request.Creations = append(request.Creations, binding.Creation())
	}
	for _, result := range as[*kmsg.CreateACLsResponse](r, admin, request).Results {
		wantCode(r.T, "creating an ACL", result.ErrorCode, nil)
	}
}

func (r *accessRig) grant(principal string, rights ...right) {
	r.Helper()
	for _, granted := range rights {
		r.store(granted.to(principal, acl.Allow))
	}
}

func (r *accessRig) id(topic string) [16]byte { return r.node.Broker.Image().Topic(topic).ID }

// holdsDenial reports whether a response has one of the codes for a failed authorization anywhere.
func holdsDenial(value reflect.Value) bool {
	switch value = reflect.Indirect(value); {
	case value.Kind() == reflect.Slice:
		for _, row := range value.Seq2() {
			if holdsDenial(row) {
				return true
			}
		}
	case value.Kind() == reflect.Struct:
		for field, part := range value.Fields() {
			if field.Name == "ErrorCode" && part.Int() != 0 && strings.Contains(kerr.TypedErrorForCode(int16(part.Int())).Message, "AUTHORIZATION") ||
				field.IsExported() && holdsDenial(part) {
				return true
			}
		}
	}
	return false
}
