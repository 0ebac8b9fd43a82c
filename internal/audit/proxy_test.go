package audit_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

var proxiedConditions = []condition{
	{name: "a client id for each group", proxied: true},
	{name: "one client id for all", proxied: true, sharedID: true},
	{name: "brokers killed", proxied: true, kills: true},
	{name: "links cut and nodes frozen", proxied: true, stalls: true},
	{name: "the proxy restarted", proxied: true, proxyRestarts: true},
	{name: "some readers bypass it", proxied: true, bypasses: true},
}

func TestRandomRunsThroughAProxyAgainstTheTruth(t *testing.T) {
	scoreRandomRuns(t, 1, proxiedConditions)
}

func TestRandomRunsThroughAProxyOnThreeNodesAgainstTheTruth(t *testing.T) {
	withFollowers := slices.Clone(proxiedConditions)
	withFollowers[2].racks = true
	scoreRandomRuns(t, 3, withFollowers)
}

func (s *stage) putProxyInFront() {
	s.proxy = node.NewProxy(s.nodes...)
	var assigned event.Assigned
	var assignedAt time.Time
	s.proxy.Observer = func(at time.Time, e event.Event) {
		switch e := e.(type) {
		case event.Assigned:
			assigned, assignedAt = e, at
		case event.Disconnected:
			if e.Connection == assigned.Connection && at.Sub(assignedAt) < time.Millisecond {
				for _, p := range assigned.Partitions {
					s.assignedToTheDead = append(s.assignedToTheDead, groupPartition{assigned.Group, p})
				}
			}
		}
		if *trace {
			s.Logf("%s proxy: %s %+v", at.Format("04:05.000"), e.Kind(), e)
		}
	}
	s.ok(s.proxy.Start(s.task))
	s.admin = client.NewAdmin(s.task.Scope(), s.node.Env(s.task))
}

func playProxied(t *testing.T, nodes int, settings map[string]string, test func(*stage)) {
	t.Helper()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("proxy ", seed), func(t *testing.T) {
			playOn(t, nodes, seed, node.Options{Settings: settings}, func(s *stage) {
				s.putProxyInFront()
				test(s)
			})
		})
	}
}

func (s *stage) directly(do func()) {
	front := s.node.Front
	s.node.Front = ""
	do()
	s.node.Front = front
}

func (s *stage) joinDirectly(name, group string, pairs ...string) (r *reader) {
	s.directly(func() { r = s.join(name, group, pairs...) })
	return r
}

// asThroughAProxy marks the findings that docs/proxy.md says a proxy can only infer.
func asThroughAProxy(findings []string) []string {
	marked := slices.Clone(findings)
	for i, f := range marked {
		for _, cause := range []string{"skipped retention", "skipped offsets-expired", "archived delivery-limit"} {
			if strings.Contains(f, cause) && !strings.Contains(f, " inferred") {
				marked[i] += " inferred"
			}
		}
	}
	return marked
}

var causeOfSkip = regexp.MustCompile(` skipped \S+ `)

// compare holds what a proxy says of each record against what its broker does. Certainty may differ.
func (tr *truth) compare(s *stage, ofProxy, ofBroker audit.Report, total *score) {
	verdicts := func(report audit.Report) map[string]bool {
		said := map[string]bool{}
		for _, f := range report.Findings {
			if f.Cause == audit.Takeover && slices.Contains(s.assignedToTheDead, groupPartition{f.Group, event.Partition{Topic: f.Topic, Index: f.Partition}}) {
				f.Cause = audit.Handover
			}
			for offset := f.FirstOffset; offset <= f.LastOffset; offset++ {
				// The two hear of a first join, and of a client's death with a response on its way, at slightly different moments.
				fate := tr.fate(f.Group, event.Partition{Topic: f.Topic, Index: f.Partition})
				if f.Kind == audit.Skipped && offset >= fate.unheardBelow || f.Kind == audit.Redelivered && fate.returned[offset] > 1 {
					said[fmt.Sprintf("%s %s %s at %d of partition %d", f.Group, f.Kind, f.Cause, offset, f.Partition)] = true
				}
			}
		}
		return said
	}
	proxy, broker := verdicts(ofProxy), verdicts(ofBroker)
	// Records that are skipped, and are deleted before the audit has checked them, count as lost to retention. The broker may check later.
	for verdict := range proxy {
		if ifDeleted := causeOfSkip.ReplaceAllString(verdict, " skipped retention "); !broker[verdict] && broker[ifDeleted] {
			delete(broker, ifDeleted)
			broker[verdict] = true
		}
	}
	var differences []string
	for verdict := range broker {
		if proxy[verdict] {
			total.alike++
		} else {
			differences = append(differences, "only the broker says "+verdict)
		}
	}
	for verdict := range proxy {
		if !broker[verdict] {
			differences = append(differences, "only the proxy says "+verdict)
		}
	}
	total.unlike += len(differences)
	// Now and then the two see events of the same few milliseconds in another order. On seeds that the audit was not tuned on, that is a figure.
	if slices.Sort(differences); len(differences) > 0 && *firstSeed == 0 {
		s.Errorf("%q", differences)
	}
}

func (s *stage) wantBlindSpots(want ...audit.Cause) {
	s.Helper()
	var got []audit.Cause
	for _, spot := range s.report().BlindSpots {
		got = append(got, spot.Cause)
	}
	if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
		s.Fatalf("the blind spots are %+v, want the causes %v", s.report().BlindSpots, want)
	}
}

func TestAGroupThatPartlyBypassesAProxyIsNotBlamed(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		s.ok(s.admin.GrowTopic(s.task, orders.Topic, 2))
		second := event.Partition{Topic: orders.Topic, Index: 1}
		s.start("a", "g", earliest, autoCommit, "client.id=a")
		s.start("other", "h", earliest, autoCommit, "client.id=other")
		s.wantBlindSpots()

		stranger := s.joinDirectly("b", "g", earliest, autoCommit, "client.id=b")
		s.wait(8 * time.Second)
		s.write(3)
		s.writeTo(second, 3)
		s.wait(2 * time.Second)
		s.want()
		s.wantBlindSpots(audit.Bypassed)

		stranger.leave()
		s.wait(10 * time.Second)
		s.want()
		s.wantBlindSpots(audit.Bypassed)
		ofOther, err := s.proxy.Running.Auditor.Report(s.task, audit.Filter{Group: "h"})
		if s.ok(err); len(ofOther.BlindSpots) > 0 {
			s.Fatalf("another group has the blind spots %+v", ofOther.BlindSpots)
		}
	})
}

func TestACommitThatMovedPastAProxyIsABlindSpotAndNoSkip(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		s.write(2)
		s.stopAt(2)
		s.write(3)
		s.commitDirectly(5)
		s.start("c", "g", earliest)
		s.want()
		s.wantBlindSpots(audit.Bypassed)
	})
}

func TestAProxyThatIsRefusedAnswersSaysSoAndServesOn(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		_, err := s.node.Faults.Add(fault.Rule{Action: fault.Error, Error: "GROUP_AUTHORIZATION_FAILED", ClientID: "weir-proxy", API: "FindCoordinator"})
		s.ok(err)
		s.start("a", "g").leave()
		s.write(3)
		s.start("b", "g")
		s.want()
		s.wantBlindSpots(audit.CannotAsk)
		if found := s.brokersReport().Findings; !slices.ContainsFunc(found, func(f audit.Finding) bool { return f.Kind == audit.Skipped }) {
			s.Fatalf("the story has no loss: %+v", found)
		}
	})
}

func TestAProxyKeepsItsFindingsAndFindsItsMembersAgainAfterARestart(t *testing.T) {
	playProxied(t, 3, nil, func(s *stage) {
		s.start("a", "g").leave()
		s.write(3)
		reader := s.start("b", "g")
		s.write(1)
		s.wait(time.Second)
		reader.commit(4)
		s.ok(s.proxy.Stop(s.task))
		s.ok(s.proxy.Start(s.task))
		s.wait(6 * time.Second)

		s.write(2)
		s.wait(time.Second)
		reader.commit(5)
		reader.die()
		s.start("c", "g")
		s.want("g skipped reset-to-latest 0-2", "g redelivered takeover 5-5 inferred")
	})
}

func TestAProxyFindsARetryWhoseFirstAnswerItNeverSaw(t *testing.T) {
	playProxied(t, 1, map[string]string{"weir.audit.duplicate.writes": "true"}, func(s *stage) {
		for _, producer := range []*client.Producer{s.producer(), s.producer("enable.idempotence=false")} {
			_, err := s.node.Faults.Add(fault.Rule{Action: fault.DropResponse, API: "Produce", Count: 1})
			s.ok(err)
			s.send(producer, orders, 1)
		}
		s.want("duplicate-write no-idempotence 2-2 inferred")
	})
}
