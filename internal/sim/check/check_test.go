package check

import (
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

func at(topic string, offset int64) Place { return Place{event.Partition{Topic: topic}, offset} }

func expectKinds(t *testing.T, anomalies []Anomaly, want []Kind) {
	t.Helper()
	var got []Kind
	for _, a := range anomalies {
		got = append(got, a.Kind)
	}
	slices.Sort(got)
	if !slices.Equal(slices.Compact(got), want) {
		t.Errorf("got %v, want the kinds %v", anomalies, want)
	}
}

// sound is a pipeline that read three inputs. Its first attempt at the first two
// aborted, and it never learned that its last transaction committed.
func sound() *History {
	aborted, committed, unsure := &Transaction{"t1", NeverCommitted}, &Transaction{"t2", Committed}, &Transaction{"t3", MaybeCommitted}
	h := &History{
		Writes: []*Write{
			{Record: Record{at("in", 0), "a"}, Producer: "feeder"},
			{Record: Record{at("in", 1), "b"}, Producer: "feeder"},
			{Record: Record{at("in", -1), "c"}, Producer: "feeder"},
			{Record: Record{at("in", -1), "never arrived"}, Producer: "feeder"},
			{Record: Record{at("out", 0), "A?"}, Producer: "worker", Transaction: aborted, Input: new(at("in", 0))},
			{Record: Record{at("out", 2), "A"}, Producer: "worker", Transaction: committed, Input: new(at("in", 0))},
			{Record: Record{at("out", 3), "B"}, Producer: "worker", Transaction: committed, Input: new(at("in", 1))},
			{Record: Record{at("out", 5), "C"}, Producer: "worker", Transaction: unsure, Input: new(at("in", 2))},
			{Record: Record{at("out", 6), "note"}, Producer: "worker", Transaction: unsure},
		},
		Log: []Record{
			{at("in", 0), "a"},
			{at("in", 1), "b"},
			{at("in", 2), "c"},
			{at("out", 2), "A"},
			{at("out", 3), "B"},
			{at("out", 5), "C"},
			{at("out", 6), "note"},
		},
		Consumed: []Place{at("in", 3)},
		Commits: []CommitStep{
			{Place: at("in", -1), Found: true},
			{Place: at("in", 1), Acknowledged: true},
			{Place: at("in", 2)},
			{Place: at("in", 1), Found: true},
		},
	}
	h.Reads = []*Reading{{Reader: "reader", From: at("out", 0), Records: slices.Clone(h.Log[3:6])}}
	return h
}

func TestEachPlantedAnomalyIsCaught(t *testing.T) {
	for name, test := range map[string]struct {
		plant func(*History)
		want  []Kind
	}{
		"nothing":                    {func(*History) {}, nil},
		"acknowledged and gone":      {func(h *History) { h.Log = h.Log[1:] }, []Kind{Lost}},
		"committed and gone":         {func(h *History) { h.Log, h.Reads, h.Consumed = h.Log[:3], nil, nil }, []Kind{Lost}},
		"read and gone":              {func(h *History) { h.Log, h.Consumed = h.Log[:5], nil }, []Kind{Lost}},
		"moved":                      {func(h *History) { h.Writes[8].Offset = 7 }, []Kind{Lost}},
		"stored twice":               {func(h *History) { h.Log = append(h.Log, Record{at("out", 9), "note"}) }, []Kind{Duplicated}},
		"stored out of order":        {func(h *History) { h.Writes[1], h.Writes[2] = h.Writes[2], h.Writes[1] }, []Kind{Reordered}},
		"read backwards":             {func(h *History) { h.Reads[0].Records = append(h.Reads[0].Records, h.Log[3]) }, []Kind{Reordered}},
		"passed over":                {func(h *History) { h.Reads[0].Records = h.Reads[0].Records[1:] }, []Kind{Skipped}},
		"one offset given twice":     {func(h *History) { h.Writes[4].Offset = 2 }, []Kind{OffsetReused}},
		"written by nobody":          {func(h *History) { h.Log = append(h.Log, Record{at("out", 9), "?"}) }, []Kind{Phantom}},
		"aborted and read":           {func(h *History) { h.Reads[0].Records = []Record{h.Writes[4].Record} }, []Kind{AbortedRead}},
		"half of a transaction":      {func(h *History) { h.Log = h.Log[:6] }, []Kind{TornTransaction}},
		"output without its offset":  {func(h *History) { h.Consumed[0].Offset = 2 }, []Kind{OutOfStep}},
		"offset without its output":  {func(h *History) { h.Log, h.Reads = h.Log[:5], nil }, []Kind{OutOfStep}},
		"input processed twice":      {func(h *History) { h.Writes[8].Input = h.Writes[7].Input }, []Kind{OutOfStep}},
		"commit forgotten":           {func(h *History) { h.Commits[2].Acknowledged = true }, []Kind{CommitLost}},
		"commit read as it was made": {func(h *History) { h.Commits[2].Acknowledged, h.Commits[3].Overlap = true, 1 }, nil},
		"commit stale in a cluster":  {func(h *History) { h.Commits[2].Acknowledged, h.LateCommits = true, true }, []Kind{CommitLost}},
		"commit repeated late":       {func(h *History) { h.Commits[1].Retried, h.Commits[2].Acknowledged, h.LateCommits = true, true, true }, nil},
		"commit invented":            {func(h *History) { h.Commits[3].Offset = 7 }, []Kind{Phantom}},
	} {
		t.Run(name, func(t *testing.T) {
			h := sound()
			test.plant(h)
			expectKinds(t, h.Anomalies(), test.want)
		})
	}
}

// exchange is a request about the only record that was sent at some second and
// answered half a second later.
func exchange(session string, second int) Exchange {
	asked := time.Unix(int64(second), 0)
	return Exchange{Place: at("jobs", 0), Session: session, AskedAt: asked, AnsweredAt: asked.Add(time.Second / 2)}
}

func delivery(session string, second, count int) Delivery {
	return Delivery{Exchange: exchange(session, second), Count: count, Lock: 10 * time.Second}
}

func answered(session string, second int, verdict Verdict) Acknowledgement {
	return Acknowledgement{Exchange: exchange(session, second), Verdict: verdict, SessionAlive: true, Succeeded: true}
}

func TestEachPlantedShareAnomalyIsCaught(t *testing.T) {
	unanswered := Acknowledgement{Exchange: exchange("a", 8), Verdict: Accept}
	for name, test := range map[string]struct {
		deliveries []Delivery
		acks       []Acknowledgement
		want       []Kind
	}{
		"released, then accepted": {[]Delivery{delivery("a", 0, 1), delivery("b", 1, 2)}, []Acknowledgement{answered("a", 1, Release), answered("b", 3, Accept)}, nil},
		"after a lapsed lock":     {[]Delivery{delivery("a", 0, 1), delivery("b", 11, 2)}, []Acknowledgement{answered("b", 12, Accept), answered("a", 13, Accept)}, nil},
		"after a lost session":    {[]Delivery{delivery("a", 0, 1), delivery("b", 3, 2)}, []Acknowledgement{unanswered}, nil},
		"out of attempts":         {[]Delivery{delivery("a", 0, 3)}, nil, nil},
		"while held":              {[]Delivery{delivery("a", 0, 1), delivery("b", 3, 2)}, []Acknowledgement{answered("a", 8, Accept)}, []Kind{HeldTwice}},
		"while renewed":           {[]Delivery{delivery("a", 0, 1), delivery("b", 12, 2)}, []Acknowledgement{answered("a", 8, Renew), answered("a", 16, Accept)}, []Kind{HeldTwice}},
		"after its acceptance":    {[]Delivery{delivery("a", 0, 1), delivery("b", 5, 1)}, []Acknowledgement{answered("a", 1, Accept)}, []Kind{CameBack}},
		"with its acceptance":     {[]Delivery{delivery("a", 0, 1), delivery("a", 1, 2)}, []Acknowledgement{answered("a", 1, Accept)}, []Kind{CameBack}},
		"never delivered":         {nil, nil, []Kind{Unsettled}},
		"dropped on release":      {[]Delivery{delivery("a", 0, 1)}, []Acknowledgement{answered("a", 1, Release)}, []Kind{Unsettled}},
		"after its rejection":     {[]Delivery{delivery("a", 0, 1), delivery("b", 5, 1)}, []Acknowledgement{answered("a", 1, Reject)}, []Kind{CameBack}},
		"past the limit":          {[]Delivery{delivery("a", 0, 4)}, nil, []Kind{OverLimit}},
	} {
		t.Run(name, func(t *testing.T) {
			h := ShareHistory{Log: []Record{{at("jobs", 0), "job"}}, DeliveryLimit: 3, Deliveries: test.deliveries, Acknowledgements: test.acks}
			expectKinds(t, h.Anomalies(), test.want)
		})
	}
}

func TestAMissingDeadLetterIsCaught(t *testing.T) {
	h := ShareHistory{
		Log: []Record{{at("jobs", 0), "job"}}, DeliveryLimit: 3, DeadLetters: map[Place]bool{},
		Deliveries: []Delivery{delivery("a", 0, 1)}, Acknowledgements: []Acknowledgement{answered("a", 1, Reject)},
	}
	expectKinds(t, h.Anomalies(), []Kind{Lost})
	h.DeadLetters[at("jobs", 0)] = true
	expectKinds(t, h.Anomalies(), nil)
}
