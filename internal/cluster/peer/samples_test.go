package peer

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/internal/testutil/sample"
)

// These samples are what released versions send. During a rolling upgrade they must be
// understood, so a field may be added to one, but none renamed or removed.

func TestAGreetingTravelsAsRecorded(t *testing.T) {
	const recorded = `{"node":1,"address":"text","cluster":"text","disk":1,"has_data":true,"login":true,"acls":true,"level":1,` +
		`"version":1,"to":1,"refusal":"text","generation":1,"onward":1,"probe":"text"}`
	var sent, received greeting
	sample.Fill(&sent)
	encoded, err := json.Marshal(sent)
	if err != nil || string(encoded) != recorded {
		t.Errorf("a greeting is sent as\n%s (%v), want\n%s", encoded, err, recorded)
	}
	if err := json.Unmarshal([]byte(recorded), &received); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sent, received); diff != "" {
		t.Errorf("the recorded greeting is misread (-want +got):\n%s", diff)
	}
}

func TestFramesTravelAsRecorded(t *testing.T) {
	const recorded = "W\x00\x00\x00\x60" + `{"node":0,"address":"","cluster":"","disk":0,"has_data":false,"version":1,"to":0,"refusal":"no"}`
	if got := string(RefusalFrame("no")); got != recorded {
		t.Errorf("a refusal is sent as\n%q, want\n%q", got, recorded)
	}
	if got := string([]frameKind{helloFrame, pingFrame, messageFrame, callFrame, replyFrame}); got != "Wpmcr" {
		t.Errorf("the kinds of frame are %q, want Wpmcr", got)
	}
}

func TestAPingTravelsAsRecorded(t *testing.T) {
	const recorded = "\x01\x06\x02\x00\x00\x00\x01\x00\x00\x00\x07"
	sent := ping{hearsReceiver: true, generation: 3, condition: DiskFull, relays: true, unreachable: []int32{7}}
	if got := string(sent.encode()); got != recorded {
		t.Errorf("a ping is sent as %q, want %q", got, recorded)
	}
	for body, want := range map[string]ping{recorded: sent, recorded + "later": sent, "\x01": {hearsReceiver: true}} {
		if diff := cmp.Diff(want, decodePing([]byte(body)), cmp.AllowUnexported(ping{})); diff != "" {
			t.Errorf("the ping %q is misread (-want +got):\n%s", body, diff)
		}
	}
}
