package audit_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
)

func TestTheAuditFollowsAsManyGroupsAsItsMemoryAllowsAndAdmitsWhatItForgets(t *testing.T) {
	const (
		groups     = 10
		groupBytes = 2 * 1300 // a pair with its partition, and one with its topic
	)
	for memoryBytes, want := range map[int64][]string{
		groups * groupBytes:       nil,
		(groups - 2) * groupBytes: {"g0 forgotten", "g1 forgotten"},
	} {
		playScript(t, 5, func(s *script) {
			scope := s.task.Scope().Child()
			defer scope.Cancel()
			var err error
			s.audit, err = audit.Open(s.task, audit.Env{
				Scope: scope, Logger: slog.New(slog.DiscardHandler), Logs: s, Store: s, MemoryBytes: memoryBytes,
				Delivered: func(event.Delivered) {}, Committed: func(time.Time, event.Committed) {},
			})
			s.ok(err)
			for i := range groups {
				p := s.process()
				p.member.Group = fmt.Sprint("g", i)
				p.fetcher.ID = p.member.Group
				p.member.ID = p.member.Group
				s.commit = 0
				p.join("m").fetch(0, 5)
				p.commits(5)
			}
			var got []string
			for _, spot := range s.report(audit.Filter{}).BlindSpots {
				got = append(got, fmt.Sprint(spot.Group, " ", spot.Cause))
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Errorf("with %d bytes the blind spots are %q, want %q", memoryBytes, got, want)
			}
		})
	}
}
