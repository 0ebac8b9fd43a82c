package coord_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// journal is a machine that remembers the keys it was given.
type journal struct{ keys []string }

func (j *journal) Loaded(*coord.Op) {}

func (j *journal) Replay(e coord.Entry) error {
	j.keys = append(j.keys, fmt.Sprintf("%d:%s", e.Offset, e.Key))
	return nil
}

type rig struct {
	*testing.T
	*coord.Shard[*journal]
	task    *sched.Task
	failing faultfs.Kind
}

func withShard(t *testing.T, test func(*rig)) {
	t.Helper()
	for seed := range uint64(10) {
		err := simhost.New(simhost.Jittery(seed)).Run(func(task *sched.Task) {
			r := &rig{T: t, task: task}
			disk := faultfs.Wrap(memfs.New(), func(kind faultfs.Kind, _ string) error {
				if kind == r.failing {
					return faultfs.ErrIO
				}
				return nil
			})
			scope, logger := task.Scope().Child(), slog.New(slog.DiscardHandler)
			defer scope.Cancel()
			env := partition.Env{Scope: scope, Store: seglog.NewStore(scope.Host(), disk, logger, 8)}
			log := partition.New(env, partition.Spec{Dir: "log"}, partition.InternalConfig(true))
			r.Shard = coord.NewShard(coord.Env{Scope: scope, Logger: logger}, log, func() *journal { return new(journal) })
			r.want(r.write("early"), kerr.CoordinatorLoadInProgress)
			r.want(r.Load(task), nil)
			test(r)
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (r *rig) want(got, want error) {
	r.Helper()
	if !errors.Is(got, want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) write(key string) error {
	return r.Do(r.task, func(_ *journal, op *coord.Op) { op.Write([]byte(key), nil) })
}

func (r *rig) wantKeys(want ...string) {
	r.Helper()
	var got []string
	r.want(r.Do(r.task, func(j *journal, _ *coord.Op) { got = slices.Clone(j.keys) }), nil)
	if !slices.Equal(got, want) {
		r.Fatalf("the machine holds %v, want %v", got, want)
	}
}

func TestEffectsAndReadsWaitForTheCommitInOrder(t *testing.T) {
	withShard(t, func(r *rig) {
		var effects []int64
		for offset := range int64(3) {
			_, err := r.Start(r.task.Now(), func(_ *journal, op *coord.Op) {
				op.Write([]byte("k"), nil)
				op.Then(func() {
					if committed, _ := r.Log().Committed(); committed > offset {
						effects = append(effects, offset)
					}
				})
			})
			r.want(err, nil)
		}
		if r.wantKeys("0:k", "1:k", "2:k"); !slices.Equal(effects, []int64{0, 1, 2}) {
			r.Errorf("by the time of the read, the effects after their commit were %v", effects)
		}
	})
}

func TestAFailedAppendDiscardsTheMachine(t *testing.T) {
	withShard(t, func(r *rig) {
		r.want(r.write("kept"), nil)
		r.failing = faultfs.Write
		r.want(r.write("lost"), kerr.CoordinatorNotAvailable)
		r.failing = ""
		r.want(r.task.Sleep(2*time.Second), nil)
		r.want(r.write("next"), nil)
		r.wantKeys("0:kept", "1:next")
	})
}

func TestAFailedSyncIsNotAnsweredUntilItIsMended(t *testing.T) {
	withShard(t, func(r *rig) {
		r.failing = faultfs.Sync
		if err := r.write("unsure"); !kerr.IsRetriable(err) {
			r.Fatalf("the write gave %v", err)
		}
		r.failing = ""
		r.want(r.task.Sleep(time.Minute), nil)
		r.want(r.write("next"), nil)
		r.wantKeys("0:unsure", "1:next")
	})
}

func TestTimersFireByTimeThenKeyAndAnswerTickets(t *testing.T) {
	withShard(t, func(r *rig) {
		var ticket *coord.Ticket[string]
		start := r.task.Now()
		r.want(r.Do(r.task, func(_ *journal, op *coord.Op) {
			ticket = coord.NewTicket[string](op)
			for _, key := range []string{"b", "a", "canceled", "moved"} {
				op.Schedule(key, start.Add(time.Second), func(op *coord.Op) { op.Write([]byte(key), nil) })
			}
			op.Cancel("canceled")
			op.Schedule("moved", start.Add(time.Minute), func(op *coord.Op) { ticket.Answer(op, "done") })
		}), nil)
		if answer, err := ticket.Wait(r.task, sched.Forever); answer != "done" || r.task.Now().Sub(start) < time.Minute {
			r.Errorf("got %q, %v after %v", answer, err, r.task.Now().Sub(start))
		}
		r.wantKeys("0:a", "1:b")
	})
}

func TestAParkedRequestWaitsNoLongerForItsCommitThanAnyOther(t *testing.T) {
	withShard(t, func(r *rig) {
		const parkedFor = 100 * time.Second
		var ticket *coord.Ticket[string]
		start := r.task.Now()
		r.want(r.Do(r.task, func(_ *journal, op *coord.Op) {
			ticket = coord.NewTicket[string](op)
			op.Schedule("answer", start.Add(parkedFor), func(op *coord.Op) {
				op.Write([]byte("k"), nil)
				ticket.Answer(op, "done")
			})
		}), nil)
		r.failing = faultfs.Sync
		_, err := ticket.Wait(r.task, start.Add(10*parkedFor))
		r.want(err, kerr.CoordinatorNotAvailable)
		if waited := r.task.Now().Sub(start).Truncate(time.Second); waited != parkedFor+coord.CommitTimeout {
			r.Errorf("it waited for %v of simulated time", waited)
		}
	})
}

func TestUnloadFailsWaitersAndLaterOperations(t *testing.T) {
	withShard(t, func(r *rig) {
		var ticket *coord.Ticket[int]
		r.want(r.Do(r.task, func(_ *journal, op *coord.Op) { ticket = coord.NewTicket[int](op) }), nil)
		r.Unload()
		r.want(r.write("late"), kerr.NotCoordinator)
		_, err := ticket.Wait(r.task, sched.Forever)
		r.want(err, kerr.NotCoordinator)
	})
}

func TestKeysArePlacedByJavasHash(t *testing.T) {
	// "polygenelubricants" hashes to the smallest int32, and the emoji is two UTF-16 units.
	for key, want := range map[string]int32{"": 0, "test-group": 12, "polygenelubricants": 0, "😀": 1772899 % 50} {
		if got := coord.PartitionFor(key, 50); got != want {
			t.Errorf("%q is in partition %d, want %d", key, got, want)
		}
	}
}

func TestAnOperationTooLargeToReplicateStoresNothing(t *testing.T) {
	value := make([]byte, coord.MaxOperationBytes/16)
	withShard(t, func(r *rig) {
		r.want(r.Do(r.task, func(_ *journal, op *coord.Op) {
			for range 17 {
				op.Write([]byte("large"), value)
			}
		}), kerr.CoordinatorNotAvailable)
		r.want(r.task.Sleep(2*time.Second), nil)
		r.want(r.write("next"), nil)
		r.wantKeys("0:next")
	})
}
