package auditscore

import (
	"strings"
	"testing"
)

// counts gives the records of partition 0, from offset 0 on, these counts.
func counts(times ...int) map[record]int {
	result := map[record]int{}
	for offset, count := range times {
		result[record{Offset: int64(offset)}] = count
	}
	return result
}

func certain(kind, cause string, first, last int64, expected bool) finding {
	return finding{
		Kind: kind, Cause: cause, Group: subjectGroup, First: first, Last: last, Records: last - first + 1,
		Certainty: "certain", Expected: expected,
	}
}

func TestEachRuleCatchesAWrongAudit(t *testing.T) {
	once := truth{handed: counts(1, 1, 1), served: counts(1, 1, 1)}
	prefetched := truth{handed: counts(1, 1, 1), served: counts(1, 2, 2)}
	killed := truth{handed: counts(1, 2, 1), served: counts(1, 2, 2), demands: demands{disturbed: true}}
	retried := truth{handed: counts(1, 2, 1), served: counts(1, 2, 2), demands: demands{retries: true}}
	gap := truth{handed: counts(0, 0, 1), served: counts(0, 0, 1), lossCause: always("first-join")}
	sharedGap := gap
	sharedGap.sharedID = true
	takeover := certain("redelivered", "takeover", 1, 2, false)
	refetch := certain("redelivered", "refetch", 1, 2, true)
	ungrouped := takeover
	ungrouped.Group = ""

	for _, test := range []struct {
		name     string
		truth    truth
		findings []finding
		want     string // in the one fault; empty if the audit is right
	}{
		{"nothing to find", once, nil, ""},
		{"a prefetch that is expected", prefetched, []finding{refetch}, ""},
		{"a prefetch that trips the gate", prefetched, []finding{takeover}, "trips the gate"},
		{"a repeat that was never served", once, []finding{refetch}, "certain and false"},
		{"a repeat after a kill", killed, []finding{takeover}, ""},
		{"a repeat that is missed", killed, nil, "not named: 0:1-1"},
		{"a repeat that names no group", killed, []finding{ungrouped}, "not named: 0:1-1"},
		{"a repeat that is excused", killed, []finding{refetch}, "only as expected: 0:1-1"},
		{"a repeat that is too wide", killed, []finding{certain("redelivered", "takeover", 0, 2, false)}, "certain and false"},
		{"a retry", retried, []finding{refetch}, ""},
		{"a retry that trips the gate", retried, []finding{takeover}, "trips the gate"},
		{"a loss", gap, []finding{certain("skipped", "first-join", 0, 1, false)}, ""},
		{"a loss that is missed", gap, nil, "not skipped: 0:0-1"},
		{"a loss that is missed under a shared id", sharedGap, nil, ""},
		{"a loss with the wrong cause", gap, []finding{certain("skipped", "seek", 0, 1, false)}, "another cause"},
		{"a loss that is too wide", sharedGap, []finding{certain("skipped", "first-join", 0, 2, false)}, "certain and false"},
		{"a commit that never went back", once, []finding{certain("at-risk", "backward-commit", 0, 0, false)}, "certain and false"},
		{"a kill that repeats nothing", truth{handed: counts(1), served: counts(1), demands: demands{mustRepeat: true}}, nil, "did not play out"},
		{"a gap that loses nothing", truth{handed: counts(1), served: counts(1), demands: demands{mustLose: true}}, nil, "did not play out"},
		{"a blind witness", truth{handed: counts(1)}, nil, "than the witness saw"},
		{"a service that loses records itself", truth{handed: counts(0), sharedID: true}, nil, "did not play out"},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.truth.group = subjectGroup
			for r := range test.truth.handed {
				test.truth.owed = append(test.truth.owed, r)
			}
			faults := judge(test.truth, test.findings).faults
			if test.want == "" && len(faults) == 0 {
				return
			}
			if test.want == "" || len(faults) != 1 || !strings.Contains(faults[0], test.want) {
				t.Errorf("the faults are %q, want %q", faults, test.want)
			}
		})
	}
}
