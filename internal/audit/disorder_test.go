package audit_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
)

// Relayed events can come in orders that no one broker would give. None may break the model.
func TestAnyOrderOfEventsGivesWellFormedFindings(t *testing.T) {
	for seed := range uint64(100) {
		playScript(t, 6, func(s *script) {
			d := &disorder{script: s, random: rand.New(rand.NewPCG(seed, 1)), positions: map[*process]int64{}}
			for range 2 + d.random.IntN(5) {
				d.processes = append(d.processes, d.newProcess())
			}
			for range 200 {
				d.step()
			}
			for _, f := range s.report(audit.Filter{}).Findings {
				if f.Records > 0 && (f.FirstOffset < 0 || f.LastOffset < f.FirstOffset || f.LastOffset >= s.end) {
					t.Errorf("seed %d: the log ends at %d, and a finding is %s", seed, s.end, summarize(f))
				}
			}
		})
	}
}

type disorder struct {
	*script
	random    *rand.Rand
	processes []*process
	positions map[*process]int64
}

func (d *disorder) newProcess() *process {
	p := d.process()
	p.member.Group = []string{"g", "g", "h"}[d.random.IntN(3)]
	p.member.MemberID = strconv.Itoa(d.random.IntN(4))
	return p
}

func (d *disorder) step() {
	r := d.random
	i := r.IntN(len(d.processes))
	p := d.processes[i]
	position := d.positions[p]
	switch r.IntN(18) {
	case 0, 1:
		p.join(p.member.MemberID)
	case 2, 3:
		d.positions[p] = r.Int64N(d.end + 1)
		p.fetch(d.positions[p], 0)
	case 4, 5, 6:
		if position >= d.start {
			d.positions[p] = min(position+r.Int64N(3), d.end)
			p.fetch(position, d.positions[p])
		}
	case 7:
		p.listLatest()
	case 8:
		p.listEarliest()
	case 9:
		p.commits([]int64{position, r.Int64N(d.end+2) - 1}[r.IntN(2)])
	case 10:
		p.isRefused(position)
	case 11:
		reasons := []event.LeaveReason{event.LeftOnRequest, event.LeftPollTimeout, event.LeftSessionExpired}
		d.emit(event.MemberLeft{GroupMember: p.member, Reason: reasons[r.IntN(3)], PollInterval: time.Second})
	case 12:
		d.emit(event.Disconnected{Client: p.fetcher})
		p.fetcher = d.connect()
	case 13:
		p.hangsUp()
		d.processes[i] = d.newProcess()
	case 14:
		d.wait(time.Duration(r.IntN(6000)) * time.Millisecond)
	case 15:
		d.end += r.Int64N(3)
		d.start = min(d.end, d.start+r.Int64N(4)/3)
	case 16:
		d.emit(event.Assigned{GroupMember: p.member, Partitions: []event.Partition{orders}[:r.IntN(2)], Restored: r.IntN(3) == 0})
	case 17:
		if r.IntN(8) == 0 {
			d.emit(event.TopicDeleted{Topic: orders.Topic})
		}
		d.report(audit.Filter{})
	}
}
