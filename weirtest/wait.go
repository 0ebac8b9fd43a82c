package weirtest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
)

const (
	defaultPatience = time.Minute
	pollInterval    = 5 * time.Millisecond
)

// WaitStable waits until a group of any type has exactly that many members, and each has
// been given its partitions.
//
// A member looks up where to start only after that. So if it resets to the latest offset,
// it can still miss what the test writes next: use [Broker.WaitFetching].
func (b *Broker) WaitStable(group string, members int) {
	b.t.Helper()
	b.wait(fmt.Sprintf("group %q to be stable with %d members", group, members), func(node *broker.Broker, t *sched.Task) error {
		status, err := node.Coordinators.Groups.Status(t, group)
		if err == nil && (status.Members != members || members > 0 && !status.Stable) {
			return fmt.Errorf("it is %s with %d", status.State, status.Members)
		}
		return err
	})
}

// WaitFetching is [Broker.WaitStable] for a consumer group, and also waits until each member
// has fetched from each of its partitions, and so has settled where it starts. A Fetch
// names no group, so other readers of the topic should have other client ids.
func (b *Broker) WaitFetching(group string, members int) {
	b.t.Helper()
	b.WaitStable(group, members)
	b.wait(fmt.Sprintf("group %q to fetch", group), func(*broker.Broker, *sched.Task) error { return b.owners.idle(group) })
}

// WaitCaughtUp waits until a group has committed every record of a topic, or a share
// group has finished with them. Transaction markers and aborted records do not count.
func (b *Broker) WaitCaughtUp(group, topic string) {
	b.t.Helper()
	b.wait(fmt.Sprintf("group %q to catch up with %s", group, topic), func(node *broker.Broker, t *sched.Task) error {
		backlogs, err := node.Coordinators.Backlogs(t, group, topic)
		var complaints []string
		for _, backlog := range backlogs {
			position := fmt.Sprintf("the group is at %d", backlog.Position)
			if backlog.Position < 0 {
				position = "the group has committed nothing"
			}
			complaints = append(complaints, fmt.Sprintf("%s-%d ends at %d, and %s", topic, backlog.Index, backlog.End, position))
		}
		if len(complaints) > 0 {
			return errors.New(strings.Join(complaints, "; "))
		}
		return err
	})
}

func (b *Broker) wait(what string, obstacle func(*broker.Broker, *sched.Task) error) {
	b.t.Helper()
	b.poll(what, func() error { return b.running()[0].call(obstacle) })
}

// poll counts in real time, as the test may be moving the broker's.
func (b *Broker) poll(what string, obstacle func() error) {
	b.t.Helper()
	for deadline := time.Now().Add(b.patience); ; time.Sleep(pollInterval) {
		err := obstacle()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("weirtest: waited %v for %s: %v", b.patience, what, err)
		}
	}
}
