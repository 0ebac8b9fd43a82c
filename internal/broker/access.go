package broker

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// authorizer is the node's part in ACLs. The ACLs themselves are metadata.
type authorizer struct {
	enabled          bool
	superUsers       []string
	allowWithoutACLs bool
	log              denialLog
}

// openAuthorizer fails for an API without a row in accessTable, even while ACLs are off.
func (b *Broker) openAuthorizer() error {
	for _, api := range APIs() {
		if accessTable[api.Key].guard == nil {
			return fmt.Errorf("%s has a handler and no row in accessTable, so it cannot be served", api.Key.Name())
		}
	}
	settings := b.options.Settings
	b.authorizer.enabled = config.AuthorizerClass.Get(settings) != ""
	b.authorizer.superUsers, b.authorizer.allowWithoutACLs = config.SuperUsers.Get(settings), config.AllowWithoutACLs.Get(settings)
	if b.authorizer.enabled && len(b.authorizer.superUsers) == 0 && !b.authorizer.allowWithoutACLs {
		b.logger.Warn("ACLs are on and super.users is empty, so only a principal that has Alter on the cluster already can change them")
	}
	return nil
}

func (z *authorizer) restricts(caller Caller) bool {
	return z.enabled && !caller.Internal && !slices.Contains(z.superUsers, caller.Principal)
}

// Require checks something that a caller has asked for by name. It logs a denial under the
// name of the request, and returns it as an error with Kafka's code.
func (b *Broker) Require(caller Caller, request string, operation acl.Operation, resource acl.Resource) error {
	if !b.authorizer.restricts(caller) {
		return nil
	}
	return b.accessOf(&call{caller: caller}, request).need(operation, resource)
}

// authorized starts a request under its row of accessTable. A request that waits for
// its turn is judged in its turn, and so by the ACLs that those before it have made.
func (b *Broker) authorized(t *sched.Task, c *call, api *API, request kmsg.Request) finisher {
	judge := func(t *sched.Task) finisher {
		allowed, verdict := accessTable[api.Key].guard(b.accessOf(c, api.Key.Name()), request)
		if verdict.refusal != nil {
			return func(*sched.Task) kmsg.Response { return verdict.amended(verdict.refusal) }
		}
		finish := b.handle(t, c, api, allowed)
		if verdict.amend == nil {
			return finish
		}
		return func(t *sched.Task) kmsg.Response { return verdict.amended(finish(t)) }
	}
	if api.pipelined {
		return judge(t)
	}
	return func(t *sched.Task) kmsg.Response { return judge(t)(t) }
}

// access answers the questions about one request, all from one image.
type access struct {
	broker  *Broker
	call    *call
	request string
	image   *meta.Image
	policy  acl.Policy
	subject acl.Subject
}

func (b *Broker) accessOf(c *call, request string) *access {
	image := b.Image()
	return &access{
		broker: b, call: c, request: request, image: image,
		policy:  acl.Policy{ACLs: image.ACLs(), AllowWithoutACLs: b.authorizer.allowWithoutACLs},
		subject: acl.Subject{Principal: c.caller.Principal, Address: c.caller.Address},
	}
}

// may is for a listing, or for the first of two ways to be allowed.
func (a *access) may(operation acl.Operation, resource acl.Resource) bool {
	return a.policy.Decide(a.subject, operation, resource).Allowed
}

var denialCodes = map[kmsg.ACLResourceType]*kerr.Error{
	kmsg.ACLResourceTypeTopic:           kerr.TopicAuthorizationFailed,
	kmsg.ACLResourceTypeGroup:           kerr.GroupAuthorizationFailed,
	kmsg.ACLResourceTypeCluster:         kerr.ClusterAuthorizationFailed,
	kmsg.ACLResourceTypeTransactionalId: kerr.TransactionalIDAuthorizationFailed,
}

// need logs a denial and returns it. Its message leaves out the resource's name, which
// a client that gave a topic's id may not know.
func (a *access) need(operation acl.Operation, resource acl.Resource) error {
	decision := a.policy.Decide(a.subject, operation, resource)
	if decision.Allowed {
		return nil
	}
	a.logDenial(operation, resource, decision)
	return errcode.New(denialCodes[resource.Type], "%.100s is not authorized for the operation %s on the %s", a.subject.Principal, operation, resource.Type)
}

// needTopic answers for an unknown id itself, as the handler's metadata may be newer and know it.
func (a *access) needTopic(operation acl.Operation, topic topicRef) error {
	if topic.byID {
		found := a.image.TopicByID(topic.id)
		if found == nil {
			return kerr.UnknownTopicID
		}
		topic.name = found.Name
	}
	return a.need(operation, acl.Topic(topic.name))
}

// narrow limits a field of authorized operations, if the handler has filled it in.
func (a *access) narrow(operations *int32, resource acl.Resource) {
	if *operations > 0 {
		*operations &= a.policy.Operations(a.subject, resource)
	}
}

// topicFilter judges the topics that a handler comes upon by itself: in a session, by
// a regular expression, or page by page. A nil filter passes all.
type topicFilter func(topicRef) error

func (f topicFilter) refusal(topic topicRef) error {
	if f == nil {
		return nil
	}
	return f(topic)
}

func (f topicFilter) passes(name string) bool       { return f.refusal(topicNamed(name)) == nil }
func (f topicFilter) refusalByID(id [16]byte) error { return f.refusal(topicWithID(id)) }

// readableTopics decides once for each run of a topic's partitions.
func (a *access) readableTopics() topicFilter {
	var last struct {
		topic   topicRef
		err     error
		decided bool
	}
	return func(topic topicRef) error {
		if !last.decided || topic != last.topic {
			last.topic, last.err, last.decided = topic, a.needTopic(acl.Read, topic), true
		}
		return last.err
	}
}

func (a *access) describableTopics() topicFilter {
	return func(topic topicRef) error {
		if a.may(acl.Describe, acl.Topic(topic.name)) {
			return nil
		}
		return kerr.TopicAuthorizationFailed
	}
}
