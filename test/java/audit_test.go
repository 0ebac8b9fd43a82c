package java

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/test/fixture"
)

func TestAudit(t *testing.T) {
	t.Parallel()
	type outcome struct{ observations, alarms []string }
	want := map[string]outcome{}
	for _, protocol := range []string{"classic", "consumer"} {
		want["audit-takeover/"+protocol+"/client"] = outcome{[]string{"the owner gets [2:lost]", "the heir gets [3:next]"}, []string{fixture.LostOffsetTwo}}
		if !fixture.AgainstKafka() {
			want["audit-takeover/"+protocol+"/latest"] = outcome{[]string{"the owner gets [2:lost]", "the heir gets [2:lost]"}, []string{fixture.RepeatedOffsetTwo}}
		}
		want["audit-healthy/"+protocol] = outcome{observations: []string{"before: 6 deliveries", "shared: 6 deliveries", "inherited: 6 deliveries"}}
	}
	names := slices.Sorted(maps.Keys(want))
	// The owner's death is played by a close that stays in the group. A fetch session would give that away as orderly.
	weir := fixture.NewAudited(t, "group.consumer.min.session.timeout.ms=6000", "max.incremental.fetch.session.cache.slots=0")
	got := observe(t, weir.Addr(), names)
	for _, name := range names {
		if len(got[name]) == 0 {
			t.Fatalf("%s did not run", name)
		}
		if diff := cmp.Diff(want[name].observations, got[name][1:]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		t.Logf("auditing %s", name)
		filter := "--topic=" + got[name][0]
		// Under KIP-848 the client may say that it leaves, though told to remain. The repeat is then expected.
		if name == "audit-takeover/consumer/latest" && strings.Contains(weir.Weir("audit", filter), "offset 2 of "+got[name][0]+"-0 again after an orderly handover") {
			weir.ExpectAlarms(filter)
			continue
		}
		weir.ExpectAlarms(filter, want[name].alarms...)
	}
}
