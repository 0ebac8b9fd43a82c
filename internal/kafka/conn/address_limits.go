package conn

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
)

// addressLimits is max.connections.per.ip.overrides with its names looked up. It never changes.
type addressLimits struct {
	given  []config.HostCount
	counts map[netip.Addr]int
	// retryAt is when to look the names up again, if one could not be; otherwise it is zero.
	retryAt time.Time
}

// lookUpLimits returns what it could look up, beside any error.
func (s *Server) lookUpLimits(t *sched.Task, given []config.HostCount) (*addressLimits, error) {
	const retryDelay = time.Minute
	limits := &addressLimits{given: given, counts: map[netip.Addr]int{}}
	var failure error
	for _, entry := range given {
		addresses, err := s.addressesOf(t, entry.Host)
		if err != nil {
			limits.retryAt = t.Now().Add(retryDelay)
			failure = fmt.Errorf("%s names the host %s, which cannot be looked up: %w; correct it, or give its IP address", config.MaxConnectionsOverrides.Name(), entry.Host, err)
		}
		for _, address := range addresses {
			limits.counts[address.Unmap().WithZone("")] = entry.Count
		}
	}
	return limits, failure
}

func (s *Server) addressesOf(t *sched.Task, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	if s.env.LookUpHost == nil {
		return nil, errors.ErrUnsupported
	}
	return s.env.LookUpHost(t, host)
}

// CheckHostsExist refuses overrides whose limit for some host could not be applied. The first to pass
// are those of the start. Their addresses are kept, or a name server that then failed would lift their limits.
func (s *Server) CheckHostsExist(t *sched.Task, overrides []config.HostCount) error {
	limits, err := s.lookUpLimits(t, overrides)
	if err == nil {
		s.addressLimits.CompareAndSwap(nil, limits)
	}
	return err
}

// maxConnectionsFrom waits only for the first connection after a change of the overrides.
func (s *Server) maxConnectionsFrom(t *sched.Task, address netip.Addr) int {
	given, limits := config.MaxConnectionsOverrides.Get(s.env.Settings()), s.addressLimits.Load()
	if limits == nil || !slices.Equal(limits.given, given) || !limits.retryAt.IsZero() && t.Now().After(limits.retryAt) {
		var err error
		limits, err = s.lookUpLimits(t, given)
		if err != nil {
			s.env.Logger.Error("a host has no limit of its own on its connections for now", "error", err)
		}
		s.addressLimits.Store(limits)
	}
	if count, listed := limits.counts[address.WithZone("")]; listed {
		return count
	}
	return config.MaxConnectionsPerAddress.Get(s.env.Settings())
}
