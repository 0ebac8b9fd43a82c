package conn

import (
	"net/netip"
	"testing"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
)

func TestAHostKeepsTheAddressesThatItHadAtTheStart(t *testing.T) {
	settings, _, err := config.Load([]config.Assignment{{Name: config.MaxConnectionsOverrides.Name(), Value: "barred.invalid:0"}})
	if err != nil {
		t.Fatal(err)
	}
	address := netip.MustParseAddr("192.0.2.1")
	answer := []netip.Addr{address}
	s := &Server{env: Env{
		Settings:   func() config.Values { return settings },
		LookUpHost: func(*sched.Task, string) ([]netip.Addr, error) { return answer, nil },
	}}
	if err := s.CheckHostsExist(nil, config.MaxConnectionsOverrides.Get(settings)); err != nil {
		t.Fatal(err)
	}
	answer = nil
	if got := s.maxConnectionsFrom(nil, address); got != 0 {
		t.Errorf("the host may have %d connections", got)
	}
}
