package simhost_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/simhost"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// connect returns the two ends of a connection from client to server.
func connect(t *testing.T, task *sched.Task, client, server *simhost.Process) (near, far sys.Conn) {
	t.Helper()
	listener, err := server.Listen(9092)
	must(t, err)
	near, err = client.Dial(task, listener.Addr().String())
	must(t, err)
	far, err = listener.Accept(task)
	must(t, err)
	return near, far
}

func readAll(task *sched.Task, conn sys.Conn) (data []byte, err error) {
	buffer := make([]byte, 50_000)
	for err == nil {
		var n int
		n, err = conn.Read(task, buffer)
		data = append(data, buffer[:n]...)
	}
	return data, err
}

func TestOneSeedGivesOneOrderAndSeedsDiffer(t *testing.T) {
	run := func(seed uint64) string {
		w := simhost.New(simhost.Jittery(seed))
		var order []int
		must(t, w.Run(func(task *sched.Task) {
			sched.FanOut(task, "worker", 12, 12, func(_ *sched.Task, i int) { order = append(order, i) })
		}))
		return fmt.Sprint(order, w.Hash())
	}
	if first := run(1); first != run(1) || first == run(2) {
		t.Errorf("seed 1 gave %s and %s, and seed 2 gave %s", first, run(1), run(2))
	}
}

func TestBrokenRulesFailTheRunAndNameTheTask(t *testing.T) {
	var outer, inner sched.Mutex
	for want, misbehave := range map[string]func(*sched.Task){
		"waited with a lock of rank 10":       func(task *sched.Task) { outer.Lock(); _ = task.Sleep(time.Second) },
		"rank 10 while holding one of rank 6": func(*sched.Task) { inner.Lock(); outer.Lock() },
		"ended with a lock":                   func(*sched.Task) { inner.Lock() },
		"that it does not hold":               func(*sched.Task) { inner.Unlock() },
		"panicked: oops":                      func(*sched.Task) { panic("oops") },
		"simhost_test.go":                     func(task *sched.Task) { _ = task.Wait(new(sched.Signal), sched.Forever) },
		"budget of 1000 steps": func(task *sched.Task) {
			for task.Err() == nil {
				_ = task.Sleep(time.Second)
			}
		},
	} {
		w := simhost.New(simhost.Options{MaxSteps: 1000})
		p := w.Start("node")
		outer.Init(p, sched.RankShard)
		inner.Init(p, sched.RankLeaf)
		p.Go("culprit", misbehave)
		err := w.Run(func(task *sched.Task) { _ = task.Wait(new(sched.Signal), sched.Forever) })
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "node/culprit") {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

func TestSomeSeedFindsACheckThenRelockRace(t *testing.T) {
	for seed := range uint64(100) {
		w, count := simhost.New(simhost.Options{Seed: seed}), 0
		must(t, w.Run(func(task *sched.Task) {
			var mu sched.Mutex
			mu.Init(task.Scope().Host(), sched.RankLeaf)
			sched.FanOut(task, "adder", 2, 2, func(*sched.Task, int) {
				mu.Lock()
				seen := count
				mu.Unlock()
				mu.Lock()
				count = seen + 1
				mu.Unlock()
			})
		}))
		if count == 1 {
			return
		}
	}
	t.Error("no seed lost an update")
}

func TestACrashedProcessCannotFlushOnItsWayOut(t *testing.T) {
	goroutines := runtime.NumGoroutine()
	w := simhost.New(simhost.Jittery(1))
	node, disk, unwound := w.Start("node"), w.NewDisk(), false
	fs := disk.Mount(node)
	node.Go("writer", func(task *sched.Task) {
		defer func() {
			_ = recover()
			unwound = true
			_ = sys.ReplaceFile(task, fs, "f", []byte("late"))
		}()
		must(t, sys.ReplaceFile(task, fs, "f", []byte("durable")))
		disk.LosePowerAt(4) // create, write, sync, rename
		_ = sys.ReplaceFile(task, fs, "f", []byte("lost"))
		t.Error("the task outlived its process")
	})
	must(t, w.Run(func(task *sched.Task) {
		must(t, task.Sleep(time.Second))
		content, err := sys.ReadFile(disk.Mount(w.Start("node")), "f")
		if string(content) != "durable" || !unwound {
			t.Errorf("read %q, %v; unwound: %v", content, err, unwound)
		}
	}))
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatal("the world left coroutines behind")
		}
	}
}

func TestAPausedProcessMissesItsTimers(t *testing.T) {
	w := simhost.New(simhost.Options{})
	node := w.Start("node")
	var woke time.Duration
	node.Go("sleeper", func(task *sched.Task) {
		must(t, task.Sleep(2*time.Second))
		woke = w.Elapsed()
	})
	must(t, w.Run(func(task *sched.Task) {
		must(t, task.Sleep(time.Second))
		node.Pause()
		must(t, task.Sleep(time.Hour))
		node.Resume()
		node.Scope().Join(task)
	}))
	if woke != time.Hour+time.Second {
		t.Errorf("woke at %v", woke)
	}
}

func TestAWriterWaitsForASlowReaderAndOrderHolds(t *testing.T) {
	sent := make([]byte, 1<<20)
	for i := range sent {
		sent[i] = byte(i / 251)
	}
	w := simhost.New(simhost.Jittery(3))
	client, server := w.Start("client"), w.Start("server")
	must(t, w.Run(func(task *sched.Task) {
		near, far := connect(t, task, client, server)
		client.Go("writer", func(task *sched.Task) { must(t, near.Write(task, sent[:9], sent[9:]), near.Close()) })
		must(t, task.Sleep(time.Second))
		if client.Tasks() != 1 {
			t.Error("a megabyte was sent while nothing was read")
		}
		if got, err := readAll(task, far); !bytes.Equal(got, sent) || !errors.Is(err, io.EOF) {
			t.Errorf("got %d bytes and %v", len(got), err)
		}
	}))
}

func TestWhatAPeerSeesOfACrash(t *testing.T) {
	for _, test := range []struct {
		crash func(*simhost.Process)
		data  string
		err   error
	}{{(*simhost.Process).Kill, "bye", io.EOF}, {(*simhost.Process).PowerOff, "", simhost.ErrReset}} {
		w := simhost.New(simhost.Options{Latency: simhost.Delay{Min: time.Millisecond}})
		client, server := w.Start("client"), w.Start("server")
		must(t, w.Run(func(task *sched.Task) {
			near, far := connect(t, task, client, server)
			must(t, far.Write(task, []byte("bye")))
			test.crash(server)
			if got, err := readAll(task, near); string(got) != test.data || !errors.Is(err, test.err) {
				t.Errorf("got %q and %v, want %q and %v", got, err, test.data, test.err)
			}
			if _, err := client.Dial(task, near.RemoteAddr().String()); !errors.Is(err, simhost.ErrRefused) {
				t.Errorf("a dial to the dead server gave %v", err)
			}
			if again, _ := connect(t, task, client, w.Start("server")); again.RemoteAddr() != near.RemoteAddr() {
				t.Errorf("the server came back at %v", again.RemoteAddr())
			}
		}))
	}
}
