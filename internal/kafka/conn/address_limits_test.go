package conn

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host/simhost"
)

const generalLimit = 100

// hostsRig is a server with a name server of its own. Its hosts have the addresses 192.0.2.N.
type hostsRig struct {
	*testing.T
	task     *sched.Task
	server   *Server
	settings config.Values
	hosts    map[string]byte
	log      strings.Builder
}

func numbered(n byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, n}) }

// withHosts starts a server that bars a.invalid, which is host 1. b.invalid is host 2.
func withHosts(t *testing.T, test func(*hostsRig)) {
	err := simhost.New(simhost.Options{}).Run(func(task *sched.Task) {
		r := &hostsRig{T: t, task: task, hosts: map[string]byte{"a.invalid": 1, "b.invalid": 2}}
		r.server = &Server{env: Env{
			Logger:   slog.New(slog.NewTextHandler(&r.log, nil)),
			Settings: func() config.Values { return r.settings },
			LookUpHost: func(_ *sched.Task, name string) ([]netip.Addr, error) {
				if n, exists := r.hosts[name]; exists {
					return []netip.Addr{numbered(n)}, nil
				}
				return nil, errors.New("no such host")
			},
		}}
		r.check("a.invalid:0")
		r.set("a.invalid:0")
		test(r)
	})
	if err != nil {
		t.Fatal(err)
	}
}

// check is what the node that is asked for a change does first.
func (r *hostsRig) check(overrides string) {
	r.Helper()
	if err := r.server.CheckHostsExist(r.task, config.ParseHostCounts(overrides)); err != nil {
		r.Fatal(err)
	}
}

func (r *hostsRig) set(overrides string) {
	r.Helper()
	var err error
	r.settings, _, err = config.Load([]config.Assignment{
		{Name: config.MaxConnectionsOverrides.Name(), Value: overrides},
		{Name: config.MaxConnectionsPerAddress.Name(), Value: fmt.Sprint(generalLimit)},
	})
	if err != nil {
		r.Fatal(err)
	}
}

func (r *hostsRig) wantLimit(host byte, want int) {
	r.Helper()
	if got := r.server.maxConnectionsFrom(r.task, numbered(host)); got != want {
		r.Errorf("host %d may have %d connections, want %d", host, got, want)
	}
}

func (r *hostsRig) awaitRetry() { _ = r.task.Sleep(2 * time.Minute) }

func TestAHostKeepsTheAddressesThatItHadAtTheStart(t *testing.T) {
	withHosts(t, func(r *hostsRig) {
		clear(r.hosts)
		r.wantLimit(1, 0)
	})
}

func TestAHostThatCannotBeLookedUpAfterAChangeKeepsItsAddressesUntilItCan(t *testing.T) {
	withHosts(t, func(r *hostsRig) {
		delete(r.hosts, "a.invalid")
		r.set("a.invalid:3,b.invalid:4")
		r.wantLimit(1, 3)
		r.wantLimit(2, 4)
		if !strings.Contains(r.log.String(), "a.invalid") {
			t.Errorf("the log does not name the host: %q", &r.log)
		}

		clear(r.hosts)
		r.awaitRetry()
		r.wantLimit(1, 3)
		r.wantLimit(2, 4)

		r.hosts["a.invalid"] = 9
		r.awaitRetry()
		r.wantLimit(9, 3)
		r.wantLimit(1, generalLimit)
	})
}

func TestAHostKeepsTheAddressesWithWhichAChangeWasAccepted(t *testing.T) {
	withHosts(t, func(r *hostsRig) {
		r.check("b.invalid:4")
		r.wantLimit(1, 0) // a check alone changes nothing
		r.wantLimit(2, generalLimit)
		r.check("a.invalid:5")
		clear(r.hosts)
		r.set("b.invalid:4")
		r.wantLimit(2, 4)
		r.wantLimit(1, generalLimit)
	})
}

func TestAHostThatWasNeverFoundGetsItsLimitOnceItIs(t *testing.T) {
	withHosts(t, func(r *hostsRig) {
		r.set("a.invalid:0,c.invalid:6")
		r.wantLimit(1, 0)
		r.wantLimit(3, generalLimit)
		r.hosts["c.invalid"] = 3
		r.awaitRetry()
		r.wantLimit(3, 6)
	})
}

func TestChecksWithoutEndTakeBoundedMemoryAndLiftNoLimit(t *testing.T) {
	withHosts(t, func(r *hostsRig) {
		for i := range 2 * maxKnownHosts {
			name := fmt.Sprint("host-", i, ".invalid")
			r.hosts[name] = 7
			r.check(name + ":1")
		}
		if known := len(r.server.addressLimits.Load().known); known > maxKnownHosts {
			t.Errorf("%d hosts are remembered", known)
		}
		clear(r.hosts)
		r.set("a.invalid:3")
		r.wantLimit(1, 3)
	})
}
