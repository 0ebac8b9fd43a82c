package weirtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/fault"
)

// These tests compare printed forms, which have each field's name and value, so they also fail
// when the broker's type gains a field that the public one lacks.

func TestARuleReachesTheBrokerWhole(t *testing.T) {
	rule := Rule{Delay, "api", "topic", "group", "client", "host", 1, 2, 0.3, 4, 5, "error"}
	if got, want := fmt.Sprintf("%+v", rule.internal()), fmt.Sprintf("%+v", rule); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	actions := []Action{DropRequest, DropResponse, Delay, DelayResponse, Error, Disconnect}
	if !slices.EqualFunc(actions, fault.Actions, func(a Action, b fault.Action) bool { return string(a) == string(b) }) {
		t.Errorf("the actions are %v, and the broker's %v", actions, fault.Actions)
	}
}

func TestAFindingReachesTheTestWhole(t *testing.T) {
	found := audit.Finding{
		ID: 1, Kind: audit.Skipped, Cause: audit.Seek, Group: "group", Topic: "topic", Partition: 2, FirstOffset: 3, LastOffset: 9, Records: 5,
		Certainty: audit.Inferred, Expected: true, At: time.Unix(6, 0), Explanation: "explanation", Fix: "fix", Attempts: 8, TopicDeleted: true,
	}
	bookkeeping := strings.NewReplacer(" TopicID:", "", " Mark:0", "")
	if got, want := fmt.Sprintf("%+v", findingOf(found)), bookkeeping.Replace(fmt.Sprintf("%+v", found)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	found.Members = []audit.Member{{Role: audit.Owner, MemberID: "member", ClientID: "client", Host: "host", At: time.Unix(7, 0)}}
	if got, want := findingOf(found).Members, []Member{{"owner", "member", "client", "host", time.Unix(7, 0)}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
