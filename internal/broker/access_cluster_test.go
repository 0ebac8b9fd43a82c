package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestANodeThatLagsDeletesAnACLThatItHadNotHeardOf(t *testing.T) {
	options := node.Options{Settings: map[string]string{"authorizer.class.name": config.StandardAuthorizer, "super.users": conn.Anonymous}}
	withCluster(t, 3, options, nil, func(r *clusterRig) {
		heal := r.isolate(3)
		granted := right{acl.Read, acl.Topic("t")}.to(alice, acl.Allow)
		// The answer would come only once node 3's lease has run out, and it may then turn the client away.
		grant := &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{granted.Creation()}}
		r.at(1).conn.Send(grant, grant.MaxVersion())
		r.until("true", func() string { return fmt.Sprint(r.node.Broker.Image().ACLs().Has(granted)) })

		revoke := &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}}}
		revoking := r.at(3).conn.Send(revoke, revoke.MaxVersion())
		r.ok(r.task.Sleep(100 * time.Millisecond))
		heal()
		response, err := revoking.Wait(r.task, sched.Forever)
		r.ok(err)
		wantCode(t, "revoking", response.(*kmsg.DeleteACLsResponse).Results[0].ErrorCode, nil)
		if r.node.Broker.Image().ACLs().Has(granted) {
			t.Error("the deletion succeeded, and the ACL is still in force")
		}
	})
}
