package conn

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
)

// maxKnownHosts is how many hosts are remembered before those that have no limit in force are forgotten.
const maxKnownHosts = 1000

// hostAddresses has the addresses of some hosts, by name.
type hostAddresses map[string][]netip.Addr

// addressLimits is max.connections.per.ip.overrides with its names looked up. It never changes once it is in use.
type addressLimits struct {
	given  []config.HostCount
	counts map[netip.Addr]int
	// retryAt is when to look the names up again, if one could not be; otherwise it is zero.
	retryAt time.Time
	// known has the addresses that were last found, so that a name server that fails lifts no limit.
	// It includes the hosts of a change that has been checked and is not yet in force.
	known hostAddresses
}

func newAddressLimits(given []config.HostCount, known hostAddresses, retryAt time.Time) *addressLimits {
	limits := &addressLimits{given: given, counts: map[netip.Addr]int{}, retryAt: retryAt, known: known}
	for _, entry := range given {
		for _, address := range known[entry.Host] {
			limits.counts[address.Unmap().WithZone("")] = entry.Count
		}
	}
	return limits
}

// knownWith returns the known addresses, updated by those that were just found. l may be nil.
func (l *addressLimits) knownWith(found hostAddresses) hostAddresses {
	known := hostAddresses{}
	switch {
	case l == nil:
	case len(l.known)+len(found) <= maxKnownHosts:
		maps.Copy(known, l.known)
	default:
		for _, entry := range l.given {
			known[entry.Host] = l.known[entry.Host]
		}
	}
	maps.Copy(known, found)
	return known
}

// updateLimits replaces the limits, which are nil at first. Listeners and requests may do so at once, so next may be called again.
func (s *Server) updateLimits(next func(former *addressLimits) *addressLimits) *addressLimits {
	for {
		former := s.addressLimits.Load()
		limits := next(former)
		if s.addressLimits.CompareAndSwap(former, limits) {
			return limits
		}
	}
}

// lookUpHosts returns those that it could look up, beside any error.
func (s *Server) lookUpHosts(t *sched.Task, overrides []config.HostCount) (hostAddresses, error) {
	found := hostAddresses{}
	var failure error
	for _, entry := range overrides {
		addresses, err := s.addressesOf(t, entry.Host)
		if err != nil {
			failure = fmt.Errorf("%s names the host %s, which cannot be looked up: %w; correct it, or give its IP address", config.MaxConnectionsOverrides.Name(), entry.Host, err)
			continue
		}
		found[entry.Host] = addresses
	}
	return found, failure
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

// CheckHostsExist refuses overrides whose limit for some host could not be applied, and otherwise remembers
// their addresses. The first to pass are those of the start, which it also puts in force.
func (s *Server) CheckHostsExist(t *sched.Task, overrides []config.HostCount) error {
	found, err := s.lookUpHosts(t, overrides)
	if err != nil {
		return err
	}
	s.updateLimits(func(former *addressLimits) *addressLimits {
		if former == nil {
			return newAddressLimits(overrides, found, time.Time{})
		}
		limits := *former
		limits.known = former.knownWith(found)
		return &limits
	})
	return nil
}

// refreshLimits looks the hosts up, and puts their limits in force.
func (s *Server) refreshLimits(t *sched.Task, given []config.HostCount) *addressLimits {
	const retryDelay = time.Minute
	var retryAt time.Time
	found, err := s.lookUpHosts(t, given)
	if err != nil {
		s.env.Logger.Error("a host's limit on connections holds only for the addresses, if any, that were last found for it", "error", err)
		retryAt = t.Now().Add(retryDelay)
	}
	return s.updateLimits(func(former *addressLimits) *addressLimits {
		return newAddressLimits(given, former.knownWith(found), retryAt)
	})
}

// maxConnectionsFrom waits for a name server only on the first connection after a change of the overrides, or when a retry is due.
func (s *Server) maxConnectionsFrom(t *sched.Task, address netip.Addr) int {
	given, limits := config.MaxConnectionsOverrides.Get(s.env.Settings()), s.addressLimits.Load()
	if limits == nil || !slices.Equal(limits.given, given) || !limits.retryAt.IsZero() && t.Now().After(limits.retryAt) {
		limits = s.refreshLimits(t, given)
	}
	if count, listed := limits.counts[address.WithZone("")]; listed {
		return count
	}
	return config.MaxConnectionsPerAddress.Get(s.env.Settings())
}
