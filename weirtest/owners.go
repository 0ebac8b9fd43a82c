package weirtest

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// owners follows which of their partitions the members of consumer groups have begun to fetch.
type owners struct {
	mu      sync.Mutex
	members map[memberKey]owner
}

type memberKey struct{ group, id string }

type owner struct {
	clientID string
	fetched  map[event.Partition]bool // has each partition that it owns
}

func (o *owners) observe(_ time.Time, e event.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch e := e.(type) {
	case event.Assigned:
		if e.Shared {
			return
		}
		key, fetched := memberKey{e.Group, e.MemberID}, map[event.Partition]bool{}
		for _, partition := range e.Partitions {
			fetched[partition] = o.members[key].fetched[partition]
		}
		o.members[key] = owner{e.ID, fetched}
	case event.MemberLeft:
		delete(o.members, memberKey{e.Group, e.MemberID})
	case event.Fetching:
		for _, member := range o.members {
			if _, owns := member.fetched[e.Partition]; owns && member.clientID == e.ID {
				member.fetched[e.Partition] = true
			}
		}
	}
}

// idle says why a group is not yet fetching all that it owns, or returns nil.
func (o *owners) idle(group string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	owned := 0
	for key, member := range o.members {
		if key.group != group {
			continue
		}
		owned += len(member.fetched)
		if slices.Contains(slices.Collect(maps.Values(member.fetched)), false) {
			return fmt.Errorf("member %s has a partition that it has not fetched from", key.id)
		}
	}
	if owned == 0 {
		return fmt.Errorf("group %q owns no partitions; check that it is a consumer group, and that its topics exist", group)
	}
	return nil
}
