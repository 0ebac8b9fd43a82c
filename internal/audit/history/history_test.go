package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
)

const roomy = 64 << 20

// Writers interleave and readers overlap, over many segments and restarts, and a plain list for each offset says what is right.
func TestEveryOffsetHasExactlyItsOwnSteps(t *testing.T) {
	for seed := range uint64(5) {
		withHistory(t, 1<<16, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			var truth [][]string
			for range 1500 {
				end := int64(len(truth))
				client := fmt.Sprint("client-", random.IntN(3))
				switch choice := random.IntN(100); {
				case choice < 60 || end == 0:
					count := 1 + random.Int64N(3)
					r.write(client, end, end+count-1)
					for range count {
						truth = append(truth, []string{"written " + client})
					}
				case choice < 80:
					first := random.Int64N(end)
					last := min(first+random.Int64N(20), end-1)
					r.deliver("g", client, first, last, r.task.Now())
					for offset := first; offset <= last; offset++ {
						truth[offset] = append(truth[offset], "served "+client)
					}
				case choice < 99:
					r.sleep(time.Duration(random.IntN(400)) * time.Millisecond)
				default:
					r.stop()
					r.start()
				}
			}
			var offsets []int64
			for _, offset := range random.Perm(len(truth)) {
				offsets = append(offsets, int64(offset))
			}
			answer := r.ask(offsets...)
			for i, offset := range offsets {
				steps := answer.Records[i].Steps
				for _, group := range answer.Records[i].Groups {
					steps = append(steps, group.Steps...)
				}
				var got []string
				for _, step := range steps {
					got = append(got, fmt.Sprint(step.Kind, " ", step.ClientID))
				}
				r.want(fmt.Sprintf("seed %d, offset %d", seed, offset), slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(truth[offset])))
			}
			r.want("gaps, truncation, and more than one segment", []any{answer.Gaps, answer.Truncated, len(r.segments) > 1}, "[[] false true]")
		})
	}
}

func TestWritesAreKeptByRangeWithTheirTimes(t *testing.T) {
	withHistory(t, roomy, func(r *rig) {
		began := r.task.Now()
		for offset := range int64(100_000) {
			r.write("shop", offset, offset)
			if offset%10 == 9 {
				r.sleep(time.Millisecond)
			}
		}
		step, truly := r.ask(54_321).Records[0].Steps[0], began.Add(5432*time.Millisecond)
		if step.At.After(truly) || step.Until.Before(truly) || step.Until.Sub(step.At) > maxRunMillis*time.Millisecond {
			t.Errorf("a write at %v is given as %+v", truly, step)
		}
		if stored := r.storedBytes(); stored > 2000 {
			t.Errorf("ten seconds of one writer take %d bytes", stored)
		}
	})
}

func TestCommitsCoverTheOffsetsThatTheyCross(t *testing.T) {
	withHistory(t, roomy, func(r *rig) {
		member := event.GroupMember{Group: "g", Client: event.Client{ID: "c", Host: "/h"}}
		for _, e := range []event.Event{
			event.Committed{GroupMember: event.GroupMember{Group: "g"}, Partition: orders, Previous: -1, Offset: 2, ProducerID: -1},
			event.Committed{GroupMember: member, Partition: orders, Previous: 2, Offset: 5, ProducerID: -1},
			event.Committed{GroupMember: member, Partition: orders, Previous: 5, Offset: 5, ProducerID: -1},
			event.Committed{GroupMember: member, Partition: orders, Previous: 5, Offset: 4, ProducerID: -1},
			event.Committed{GroupMember: member, Partition: orders, Previous: 4, Offset: 6, ProducerID: 7},
			event.CommitDecided{Group: "g", Partition: orders, Previous: 4, Offset: 6, ProducerID: 7, Aborted: true},
			event.CommitDecided{Group: "g", Partition: orders, Previous: 4, Offset: 6, ProducerID: 7, Superseded: true},
			event.CommitDecided{Group: "g", Partition: orders, Previous: 4, Offset: 6, ProducerID: 7},
			event.OffsetRemoved{Group: "g", Partition: orders, Offset: 6, Reason: event.RemovedExpired},
		} {
			r.emit(e)
			r.sleep(time.Millisecond)
		}
		r.want("offset 1", r.story(1), "[g:started-after::0-1 g:commit-removed::0-5]")
		r.want("offset 4", r.story(4),
			"[g:committed:c:2-4 g:moved-back:c:4-4 g:commit-pending:c:4-5 g:commit-aborted::4-5 g:committed::4-5 g:commit-removed::0-5]")
		r.want("offset 6", r.story(6), "[]")
	})
}

func TestTheOldestHistoryMakesRoom(t *testing.T) {
	const limit = 1 << 15
	withHistory(t, limit, func(r *rig) {
		began := r.task.Now()
		for second := range int64(2000) {
			r.write(fmt.Sprint("client-", second), second, second)
			r.sleep(time.Second)
			if stored := r.storedBytes(); stored > limit {
				t.Fatalf("%d bytes are stored", stored)
			}
		}
		firstKept := int64(r.ask().Since.Sub(began) / time.Second)
		r.want("the first write since the history's start", r.story(firstKept), fmt.Sprintf("[:written:client-%[1]d:%[1]d-%[1]d]", firstKept))
		r.want("an older write", r.story(firstKept-3), "[]")
		r.want("most of the room is used, and there is no gap", []any{r.storedBytes() > limit*3/4, r.gaps()}, "[true []]")
	})
}

func TestAnOrderlyStopLosesNothingEvenToAPowerCut(t *testing.T) {
	withHistory(t, roomy, func(r *rig) {
		r.write("shop", 0, 0)
		r.stop()
		r.disk = r.disk.PowerLoss(1)
		r.start()
		r.want("the story and the gaps", []any{r.story(0), r.gaps()}, "[[:written:shop:0-0] []]")
	})
}

func TestEveryLossIsShownAsAGap(t *testing.T) {
	for name, c := range map[string]struct {
		loseOffsetOne func(*rig)
		want          GapCause
	}{
		"a crash": {func(r *rig) {
			r.write("shop", 1, 1)
			r.kill()
			r.start()
		}, Interrupted},
		"a power cut soon after a start": {func(r *rig) {
			r.stop()
			r.start()
			r.write("shop", 1, 1)
			r.kill()
			r.disk = r.disk.PowerLoss(0)
			r.start()
		}, Interrupted},
		"a run with the audit off": {func(r *rig) {
			r.stop()
			Interrupt(r.task, r.newEnv())
			r.start()
		}, Interrupted},
		"a torn block": {func(r *rig) {
			r.write("shop", 1, 1)
			r.sleep(2 * time.Second)
			r.kill()
			r.ok(r.store.Write(0, r.storedBytes()-3, nil))
			r.start()
		}, Interrupted},
		"a full disk": {func(r *rig) {
			r.fault = faultfs.ErrNoSpace
			r.write("late", 1, 1)
			r.want("the gaps while it is full", r.gaps(), []GapCause{Unwritable})
			r.fault = nil
		}, Unwritable},
		"a flood while the disk stalls": {func(r *rig) {
			r.ok(r.turn.Acquire(r.task, 1))
			for i := range maxPendingBytes / 30_000 {
				r.write(fmt.Sprint(i, strings.Repeat("x", 30_000)), 100, 100)
			}
			r.write(strings.Repeat("y", 32_000), 1, 1)
			r.want("the pending bytes are within the limit", r.pending.bytes.Load() <= maxPendingBytes, true)
			r.turn.Release(1)
			r.sleep(time.Millisecond)
		}, Overloaded},
	} {
		t.Run(name, func(t *testing.T) {
			withHistory(t, roomy, func(r *rig) {
				r.write("shop", 0, 0)
				r.sleep(2 * time.Second)
				lostAt := r.task.Now()
				c.loseOffsetOne(r)
				r.write("late", 2, 2)
				r.stop()
				r.start()
				r.want("the stories", []any{r.story(0), r.story(1), r.story(2)}, "[[:written:shop:0-0] [] [:written:late:2-2]]")
				if gaps := r.ask().Gaps; len(gaps) != 1 || gaps[0].Cause != c.want || gaps[0].From.After(lostAt) || gaps[0].Until.Before(lostAt) {
					t.Errorf("the loss at %v is shown as %v", lostAt, gaps)
				}
			})
		})
	}
}

func TestADamagedSegmentIsAGapAndTheRestIsRead(t *testing.T) {
	withHistory(t, 1<<14, func(r *rig) {
		for second := range int64(200) {
			r.write("shop", second, second)
			r.sleep(time.Second)
		}
		r.stop()
		data, err := r.store.Read(1)
		r.ok(err)
		data[len(data)/2] ^= 1
		r.ok(r.store.Write(1, 0, data))
		r.ok(sys.ReplaceFile(r.task, r.disk, "history/notes.txt", []byte("not a segment")))
		r.start()
		r.want("the stories and gaps", []any{r.story(0), r.story(199), r.gaps()}, "[[:written:shop:0-0] [:written:shop:199-199] [unreadable]]")
	})
}

func TestATopicMadeAgainHasACleanHistory(t *testing.T) {
	withHistory(t, roomy, func(r *rig) {
		r.write("old", 0, 0)
		servedAt := r.task.Now()
		r.sleep(time.Millisecond)
		r.emit(event.TopicDeleted{Topic: orders.Topic})
		r.topicID = [16]byte{2}
		r.write("new", 0, 0)
		r.deliver("g", "old", 0, 0, servedAt)
		r.deliver("g", "new", 0, 0, r.task.Now())
		r.want("the story", r.story(0), "[:written:new:0-0 g:served:new:0-0]")
	})
}

func TestALoopingGroupKeepsItsFirstAndLastStepsAndHidesNoOther(t *testing.T) {
	withHistory(t, roomy, func(r *rig) {
		for i := range 1000 {
			r.deliver("looping", fmt.Sprint(i), 0, 0, r.task.Now())
		}
		r.deliver("calm", "once", 0, 0, r.task.Now())
		groups := r.ask(0).Records[0].Groups
		steps := groups[0].Steps
		r.want("the steps", []any{len(steps), steps[49].ClientID, steps[50].OmittedBefore, steps[50].ClientID, steps[99].ClientID}, "[100 49 900 950 999]")
		r.want("the other group", len(groups[1].Steps), 1)
	})
}

func TestExtendingARunAllocatesNothing(t *testing.T) {
	withHistory(t, roomy, func(r *rig) {
		var writes []event.Event
		for offset := range int64(101) {
			writes = append(writes, event.Written{Partition: orders, FirstOffset: offset, LastOffset: offset})
		}
		r.want("allocations", testing.AllocsPerRun(100, func() {
			r.emit(writes[0])
			writes = writes[1:]
		}), 0)
	})
}
