package simhost_test

import (
	"errors"
	"io"
	"net/netip"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/simhost"
)

type pair struct {
	*simhost.World
	client, server *simhost.Process
	near, far      sys.Conn
}

func (p pair) machines() (some, others []netip.Addr) {
	return []netip.Addr{p.client.IP()}, []netip.Addr{p.server.IP()}
}

func playPair(t *testing.T, test func(*sched.Task, pair)) {
	t.Helper()
	w := simhost.New(simhost.Options{})
	p := pair{World: w, client: w.Start("client"), server: w.Start("server")}
	must(t, w.Run(func(task *sched.Task) {
		p.near, p.far = connect(t, task, p.client, p.server)
		test(task, p)
	}))
}

func after(task *sched.Task, d time.Duration, do func()) {
	task.Scope().Go("later", func(task *sched.Task) {
		_ = task.Sleep(d) // nothing cancels it
		do()
	})
}

func TestACutHoldsOneDirectionUntilEveryCutIsHealed(t *testing.T) {
	playPair(t, func(task *sched.Task, p pair) {
		after(task, time.Second, p.Cut(p.client.IP(), p.server.IP()))
		after(task, time.Minute, p.Cut(p.client.IP(), p.server.IP()))
		must(t, p.near.Write(task, []byte("held")), p.far.Write(task, []byte("free")))
		if n, err := p.near.Read(task, make([]byte, 9)); n != 4 || err != nil || p.Elapsed() > 0 {
			t.Errorf("the other direction gave %d bytes and %v at %v", n, err, p.Elapsed())
		}
		p.client.Kill()
		if data, err := readAll(task, p.far); string(data) != "held" || !errors.Is(err, io.EOF) || p.Elapsed() != time.Minute {
			t.Errorf("got %q and %v at %v", data, err, p.Elapsed())
		}
	})
}

func TestAWriterIntoABlackHoleStallsAndLearnsOfADeathOnlyLater(t *testing.T) {
	for name, die := range map[string]func(*simhost.Process){"kill": (*simhost.Process).Kill, "power": (*simhost.Process).PowerOff} {
		playPair(t, func(task *sched.Task, p pair) {
			after(task, time.Minute, p.Separate(p.machines()))
			die(p.server)
			if err := p.near.Write(task, []byte("small")); err != nil || p.Elapsed() > 0 {
				t.Errorf("%s: a small write gave %v at %v", name, err, p.Elapsed())
			}
			if err := p.near.Write(task, make([]byte, 1<<20)); !errors.Is(err, simhost.ErrReset) || p.Elapsed() != time.Minute {
				t.Errorf("%s: a large write gave %v at %v", name, err, p.Elapsed())
			}
		})
	}
}

func TestADialAcrossACutTimesOutOrOutlastsIt(t *testing.T) {
	playPair(t, func(task *sched.Task, p pair) {
		address := p.near.RemoteAddr().String()
		after(task, 12500*time.Millisecond, p.Cut(p.server.IP(), p.client.IP()))
		if _, err := p.client.Dial(task, address); !errors.Is(err, simhost.ErrTimedOut) || p.Elapsed() != 10*time.Second {
			t.Errorf("got %v at %v", err, p.Elapsed())
		}
		if _, err := p.client.Dial(task, address); err != nil || p.Elapsed() != 13*time.Second {
			t.Errorf("got %v at %v", err, p.Elapsed())
		}
	})
}

func TestASlowLinkKeepsItsOrderWhenItHeals(t *testing.T) {
	playPair(t, func(task *sched.Task, p pair) {
		some, others := p.machines()
		heal := p.Slow(some, others, time.Second)
		must(t, p.near.Write(task, []byte("first ")))
		heal()
		must(t, p.near.Write(task, []byte("second")), p.near.Close())
		if data, _ := readAll(task, p.far); string(data) != "first second" || p.Elapsed() != time.Second {
			t.Errorf("got %q at %v", data, p.Elapsed())
		}
	})
}
