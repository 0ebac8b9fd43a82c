package sched_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/host/simhost"
)

// onBothHosts runs test on goroutines, and under several simulated schedules.
func onBothHosts(t *testing.T, test func(*testing.T, *sched.Task)) {
	t.Helper()
	t.Run("real", func(t *testing.T) {
		expect(t, nil, host.Run(t.Context(), sched.NewScope(host.New()), func(task *sched.Task) error {
			test(t, task)
			return nil
		}))
	})
	t.Run("simulated", func(t *testing.T) {
		for seed := range uint64(30) {
			expect(t, nil, simhost.New(simhost.Options{Seed: seed}).Run(func(task *sched.Task) { test(t, task) }))
		}
	})
}

func expect(t *testing.T, want, got error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASignalLatchesOneNotification(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		var signal sched.Signal
		signal.Notify()
		signal.Notify()
		expect(t, nil, task.Wait(&signal, sched.Forever))
		deadline := task.Now().Add(time.Millisecond)
		expect(t, sched.ErrDeadline, task.Wait(&signal, deadline))
		if task.Now().Before(deadline) {
			t.Error("the wait ended early")
		}
	})
}

func TestNoNotificationIsLost(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		var turns [2]sched.Signal
		turns[0].Notify()
		sched.FanOut(task, "player", 2, 2, func(task *sched.Task, i int) {
			for range 500 {
				expect(t, nil, task.Wait(&turns[i], task.Now().Add(time.Minute)))
				turns[1-i].Notify()
			}
		})
	})
}

func TestWatchersNotifyOnlyThoseRegistered(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		var watchers sched.Watchers
		var kept, removed sched.Signal
		watchers.Add(&removed)
		watchers.Add(&kept)
		watchers.Remove(&removed)
		watchers.Notify()
		expect(t, nil, task.Wait(&kept, task.Now()))
		expect(t, sched.ErrDeadline, task.Wait(&removed, task.Now()))
	})
}

func TestManyWatchersMatchACount(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		var watchers sched.Watchers
		var signals [100]sched.Signal
		var counts [len(signals)]int
		random := rand.New(rand.NewPCG(1, 1))
		for _, addedPercent := range []int{20, 80, 30, 0, 0, 0, 60} {
			for range 400 {
				if i := random.IntN(len(signals)); random.IntN(100) < addedPercent {
					watchers.Add(&signals[i])
					counts[i]++
				} else {
					watchers.Remove(&signals[i])
					counts[i] = max(counts[i]-1, 0)
				}
			}
			watchers.Notify()
			for i := range signals {
				if notified := task.Wait(&signals[i], task.Now()) == nil; notified != (counts[i] > 0) {
					t.Errorf("a signal that is registered %d times was notified: %t", counts[i], notified)
				}
			}
		}
	})
}

func TestCancelReachesDescendantsAndJoinWaitsForThem(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		var ended atomic.Int32
		sleeper := func(task *sched.Task) {
			expect(t, sched.ErrCanceled, task.Sleep(time.Hour))
			ended.Add(1)
		}
		parent := task.Scope().Child()
		parent.Go("sleeper", sleeper)
		parent.Child().Child().Go("sleeper", sleeper)
		parent.Cancel()
		parent.Child().Go("latecomer", sleeper)
		parent.Join(task)
		if ended.Load() != 3 || task.Err() != nil {
			t.Errorf("%d tasks ended, and the caller has %v", ended.Load(), task.Err())
		}
	})
}

func TestCancelHooksRunOnceInOrder(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		scope, ran := task.Scope().Child(), ""
		scope.OnCancel(func() { ran += "a" })
		scope.OnCancel(func() { ran += "withdrawn" })()
		scope.OnCancel(func() { ran += "b" })
		scope.Cancel()
		scope.Cancel()
		scope.OnCancel(func() { ran += "c" })
		if ran != "abc" {
			t.Errorf("ran %q", ran)
		}
	})
}

func TestASemaphoreBoundsItsHolders(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		semaphore := sched.NewSemaphore(4)
		var held atomic.Int64
		sched.FanOut(task, "holder", 30, 8, func(task *sched.Task, i int) {
			units := int64(1 + i%5) // 5 is over the capacity, and must be held alone
			expect(t, nil, semaphore.Acquire(task, units))
			if now := held.Add(units); now > max(4, units) {
				t.Errorf("%d units are held", now)
			}
			expect(t, nil, task.Sleep(time.Microsecond))
			held.Add(-units)
			semaphore.Release(units)
		})
	})
}

func TestACanceledClaimLetsTheNextThrough(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		semaphore, large, small := sched.NewSemaphore(2), task.Scope().Child(), task.Scope().Child()
		expect(t, nil, semaphore.Acquire(task, 1))
		large.Go("large", func(task *sched.Task) { expect(t, sched.ErrCanceled, semaphore.Acquire(task, 2)) })
		small.Go("small", func(task *sched.Task) { expect(t, nil, semaphore.Acquire(task, 1)) })
		expect(t, nil, task.Sleep(time.Millisecond))
		large.Stop(task)
		small.Join(task)
	})
}

func TestAQueueKeepsEachSendersOrder(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		const senders, each = 3, 100
		queue := sched.NewQueue[[2]int](4)
		for sender := range senders {
			task.Scope().Go("sender", func(task *sched.Task) {
				for i := range each {
					expect(t, nil, queue.Push(task, [2]int{sender, i}))
				}
			})
		}
		var next [senders]int
		for range senders * each {
			item, err := queue.Pop(task)
			if err != nil || item[1] != next[item[0]] {
				t.Errorf("got %v, %v after %v", item, err, next)
			}
			next[item[0]]++
		}
	})
}

func TestAFullQueueHoldsItsSenderBack(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		queue, scope := sched.NewQueue[int](1), task.Scope().Child()
		expect(t, nil, queue.Push(task, 1))
		scope.Go("sender", func(task *sched.Task) { expect(t, sched.ErrCanceled, queue.Push(task, 2)) })
		scope.Stop(task)
		if got := fmt.Sprint(queue.TryPop()) + ", " + fmt.Sprint(queue.TryPop()); got != "1 true, 0 false" {
			t.Errorf("popped %s", got)
		}
	})
}

func TestFanOutMakesEveryCallUnderAMutex(t *testing.T) {
	onBothHosts(t, func(t *testing.T, task *sched.Task) {
		var mu sched.Mutex
		mu.Init(task.Scope().Host(), sched.RankLeaf)
		var calls []int
		canceled := task.Scope().Child()
		canceled.Cancel()
		canceled.Go("caller", func(task *sched.Task) {
			sched.FanOut(task, "call", 200, 4, func(_ *sched.Task, i int) {
				mu.Lock()
				defer mu.Unlock()
				calls = append(calls, i)
			})
		})
		canceled.Join(task)
		slices.Sort(calls)
		if len(calls) != 200 || len(slices.Compact(calls)) != 200 {
			t.Errorf("made the calls %v", calls)
		}
	})
}
