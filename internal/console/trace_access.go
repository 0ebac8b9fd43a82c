package console

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactionalIDKey is FindCoordinator's type of key for a transactional id.
const transactionalIDKey = 1

// hideForbidden takes out the groups, transactional ids and dead-letter topics that the user may not describe.
func (t *tracer) hideForbidden() error {
	groups, transactionalIDs := map[string]bool{}, map[string]bool{}
	letterTopics := map[string]bool{}
	for i := range t.records {
		for _, group := range t.records[i].Groups {
			groups[group.Group] = true
		}
		t.records[i].eachStep(func(step *Step) {
			transactionalIDs[step.TransactionalID] = true
			letterTopics[step.LetterTopic] = true
		})
	}
	mayDescribe, err := t.describable(namesIn(groups), namesIn(letterTopics))
	if err != nil {
		return err
	}
	allowedIDs, err := t.describableTransactionalIDs(namesIn(transactionalIDs))
	if err != nil {
		return err
	}
	for i := range t.records {
		traced := &t.records[i]
		traced.Groups = slices.DeleteFunc(traced.Groups, func(group GroupTrace) bool { return !mayDescribe(group.Group, "") })
		traced.eachStep(func(step *Step) {
			if !allowedIDs[step.TransactionalID] {
				step.TransactionalID = ""
			}
			if !mayDescribe("", step.LetterTopic) {
				step.LetterTopic, step.LetterPartition = "", nil
			}
		})
	}
	return nil
}

// namesIn lists a set without the empty name.
func namesIn(set map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(name string) bool { return name == "" })
}

// describableTransactionalIDs takes at most one id for each traced record, so one request holds them all.
func (q *inquiry) describableTransactionalIDs(ids []string) (map[string]bool, error) {
	allowed := map[string]bool{}
	if len(ids) == 0 {
		return allowed, nil
	}
	request := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: transactionalIDKey, CoordinatorKeys: ids}
	response, err := ask[*kmsg.FindCoordinatorResponse](q, ThisNode, request)
	if err != nil {
		return nil, err
	}
	for _, coordinator := range response.Coordinators {
		allowed[coordinator.Key] = !Forbidden(kerr.ErrorForCode(coordinator.ErrorCode))
	}
	return allowed, nil
}
