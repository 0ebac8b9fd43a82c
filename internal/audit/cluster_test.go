package audit_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestAFindingOutlivesAnyNodeAndItsDisk(t *testing.T) {
	for victim := range 3 {
		t.Run(fmt.Sprint(victim), func(t *testing.T) {
			playOn(t, 3, uint64(victim), node.Options{}, func(s *stage) {
				first := s.start("first", "g", "auto.offset.reset=latest")
				first.leave()
				s.write(2)
				s.start("second", "g", "auto.offset.reset=latest")
				s.want("g skipped reset-to-latest 0-1")
				s.nodes[victim].LoseDisk()
				s.wait(3 * time.Second)
				s.node = s.nodes[(victim+1)%3]
				s.want("g skipped reset-to-latest 0-1")
			})
		})
	}
}

func TestAReportNamesTheNodesThatAreDown(t *testing.T) {
	playOn(t, 3, 0, node.Options{}, func(s *stage) {
		wantDown := func(want ...int32) {
			t.Helper()
			var got []int32
			for _, spot := range s.report().BlindSpots {
				if spot.Cause == audit.NodeDown {
					got = append(got, *spot.Node)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("the nodes that are down are %v, want %v", got, want)
			}
		}
		wantDown()
		s.nodes[2].PowerOff()
		wantDown(3) // before the others have noticed
		s.ok(s.nodes[2].Start(s.task))
		s.wait(3 * time.Second)
		wantDown()
		s.nodes[1].Kill()
		s.nodes[2].Kill()
		s.wait(3 * time.Second)
		wantDown(2, 3)
	})
}

func TestARedeliveryIsSeenAcrossAHandover(t *testing.T) {
	playOn(t, 3, 0, node.Options{}, func(s *stage) {
		s.write(3)
		first := s.start("first", "g", earliest)
		first.commit(1)
		for _, n := range s.nodes {
			s.ok(n.Stop(s.task))
			s.ok(n.Start(s.task))
			s.wait(time.Second)
		}
		first.die()
		s.start("second", "g", earliest)
		s.want("g redelivered takeover 1-2")
	})
}
