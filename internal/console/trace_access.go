package console

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of key that FindCoordinator takes.
const (
	groupKey       int8 = 0
	transactionKey int8 = 1
)

// hideForbidden takes out the groups, transactional ids and dead-letter topics that the user may not describe.
func (t *tracer) hideForbidden() error {
	groups, transactionalIDs := map[string]bool{}, map[string]bool{}
	letterTopics := map[string]bool{}
	for i := range t.records {
		for _, group := range t.records[i].Groups {
			groups[group.Group] = false
		}
		t.records[i].eachStep(func(step *Step) {
			transactionalIDs[step.TransactionalID] = false
			letterTopics[step.LetterTopic] = false
		})
	}
	if err := t.markDescribable(groupKey, groups); err != nil {
		return err
	}
	if err := t.markDescribable(transactionKey, transactionalIDs); err != nil {
		return err
	}
	if err := t.markDescribableTopics(letterTopics); err != nil {
		return err
	}
	for i := range t.records {
		traced := &t.records[i]
		traced.Groups = slices.DeleteFunc(traced.Groups, func(group GroupTrace) bool { return group.Group != "" && !groups[group.Group] })
		traced.eachStep(func(step *Step) {
			if !transactionalIDs[step.TransactionalID] {
				step.TransactionalID = ""
			}
			if !letterTopics[step.LetterTopic] {
				step.LetterTopic, step.LetterPartition = "", nil
			}
		})
	}
	return nil
}

// markDescribable uses a request that checks ACLs before it checks that the thing exists, as a history outlives it.
func (q *inquiry) markDescribable(keyType int8, names map[string]bool) error {
	delete(names, "")
	for some := range slices.Chunk(slices.Sorted(maps.Keys(names)), maxPerRequest) {
		request := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: keyType, CoordinatorKeys: some}
		response, err := ask[*kmsg.FindCoordinatorResponse](q, ThisNode, request)
		if err != nil {
			return err
		}
		for _, coordinator := range response.Coordinators {
			names[coordinator.Key] = !Forbidden(kerr.ErrorForCode(coordinator.ErrorCode))
		}
	}
	return nil
}

func (q *inquiry) markDescribableTopics(names map[string]bool) error {
	delete(names, "")
	l, err := q.layoutOf(slices.Collect(maps.Keys(names))...)
	for name, topic := range l.topics {
		names[name] = !Forbidden(kerr.ErrorForCode(topic.ErrorCode))
	}
	return err
}
