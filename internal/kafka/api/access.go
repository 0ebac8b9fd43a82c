package api

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// Access answers a guard's questions about one request, all from one image.
type Access struct {
	Image *meta.Image
	// Topics is for a guard to set, if its handler comes upon topics by itself.
	Topics TopicFilter

	authorizer *Authorizer
	request    string
	policy     acl.Policy
	subject    acl.Subject
}

// MayOnSome tells whether an operation is allowed on any resource of a type.
func (a *Access) MayOnSome(operation acl.Operation, kind kmsg.ACLResourceType) bool {
	return a.policy.AllowsSome(a.subject, operation, kind)
}

// TopicName is empty for an id that no topic has.
func (a *Access) TopicName(id [16]byte) string { return a.authorizer.catalog.TopicName(id) }

// May is for a listing, or for the first of two ways to be allowed.
func (a *Access) May(operation acl.Operation, resource acl.Resource) bool {
	return a.policy.Decide(a.subject, operation, resource).Allowed
}

var denialCodes = map[kmsg.ACLResourceType]*kerr.Error{
	kmsg.ACLResourceTypeTopic:           kerr.TopicAuthorizationFailed,
	kmsg.ACLResourceTypeGroup:           kerr.GroupAuthorizationFailed,
	kmsg.ACLResourceTypeCluster:         kerr.ClusterAuthorizationFailed,
	kmsg.ACLResourceTypeTransactionalId: kerr.TransactionalIDAuthorizationFailed,
}

// Need logs a denial and returns it. Its message leaves out the resource's name, which
// a client that gave a topic's id may not know.
func (a *Access) Need(operation acl.Operation, resource acl.Resource) error {
	decision := a.policy.Decide(a.subject, operation, resource)
	if decision.Allowed {
		return nil
	}
	a.logDenial(operation, resource, decision)
	return errcode.New(denialCodes[resource.Type], "%.100s is not authorized for the operation %s on the %s", a.subject.Principal, operation, resource.Type)
}

// NeedTopic answers for an unknown id itself, as the handler's metadata may be newer and know it.
func (a *Access) NeedTopic(operation acl.Operation, topic cluster.TopicRef) error {
	if topic.ByID {
		found := a.Image.TopicByID(topic.ID)
		if found == nil {
			return kerr.UnknownTopicID
		}
		topic.Name = found.Name
	}
	return a.Need(operation, acl.Topic(topic.Name))
}

// Narrow limits a field of authorized operations, if the handler has filled it in.
func (a *Access) Narrow(operations *int32, resource acl.Resource) {
	if *operations > 0 {
		*operations &= a.policy.Operations(a.subject, resource)
	}
}

func (a *Access) NarrowOnCluster(operations *int32) {
	if *operations > 0 && a.Need(acl.Describe, acl.Cluster) != nil {
		*operations = 0
	}
	a.Narrow(operations, acl.Cluster)
}

func (a *Access) JudgeGroups(operation acl.Operation) func(id string) error {
	return func(id string) error { return a.Need(operation, acl.Group(id)) }
}

func (a *Access) NeedToSubscribe(id string, topics []string) error {
	if err := a.Need(acl.Read, acl.Group(id)); err != nil {
		return err
	}
	for _, name := range topics {
		if err := a.Need(acl.Describe, acl.Topic(name)); err != nil {
			return fmt.Errorf("%w %.300q", err, name)
		}
	}
	return nil
}

func (a *Access) NeedToSeeAssigned(topics []string) error {
	topics, _ = Distinct(topics, Itself)
	for _, name := range topics {
		if err := a.Need(acl.Describe, acl.Topic(name)); err != nil {
			return fmt.Errorf("the group reads a topic, and %w", err)
		}
	}
	return nil
}

// TopicFilter judges the topics that a handler comes upon by itself: in a session, by
// a regular expression, or page by page. A nil filter passes all.
type TopicFilter func(cluster.TopicRef) error

func (f TopicFilter) Refusal(topic cluster.TopicRef) error {
	if f == nil {
		return nil
	}
	return f(topic)
}

func (f TopicFilter) Passes(name string) bool       { return f.Refusal(cluster.Named(name)) == nil }
func (f TopicFilter) RefusalByID(id [16]byte) error { return f.Refusal(cluster.WithID(id)) }

// ReadableTopics decides once for each run of a topic's partitions.
func (a *Access) ReadableTopics() TopicFilter {
	var last struct {
		topic   cluster.TopicRef
		err     error
		decided bool
	}
	return func(topic cluster.TopicRef) error {
		if !last.decided || topic != last.topic {
			last.topic = topic
			last.err = a.NeedTopic(acl.Read, topic)
			last.decided = true
		}
		return last.err
	}
}

func (a *Access) DescribableTopics() TopicFilter {
	return func(topic cluster.TopicRef) error {
		if a.May(acl.Describe, acl.Topic(topic.Name)) {
			return nil
		}
		return kerr.TopicAuthorizationFailed
	}
}
