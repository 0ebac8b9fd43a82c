package broker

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
func (b *Broker) lookUpLimits(t *sched.Task, given []config.HostCount) (*addressLimits, error) {
	const retryDelay = time.Minute
	limits := &addressLimits{given: given, counts: map[netip.Addr]int{}}
	var failure error
	for _, entry := range given {
		addresses, err := b.addressesOf(t, entry.Host)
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

func (b *Broker) addressesOf(t *sched.Task, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	if b.options.LookUpHost == nil {
		return nil, errors.ErrUnsupported
	}
	return b.options.LookUpHost(t, host)
}

// checkHostsExist refuses settings whose limits for some host could not be applied.
func (b *Broker) checkHostsExist(t *sched.Task, settings config.Values) error {
	_, err := b.lookUpLimits(t, config.MaxConnectionsOverrides.Get(settings))
	return err
}

// maxConnectionsFrom waits only for the first connection after a change of the overrides.
func (b *Broker) maxConnectionsFrom(t *sched.Task, address netip.Addr) int {
	given, limits := config.MaxConnectionsOverrides.Get(b.settings()), b.addressLimits.Load()
	if limits == nil || !slices.Equal(limits.given, given) || !limits.retryAt.IsZero() && t.Now().After(limits.retryAt) {
		var err error
		limits, err = b.lookUpLimits(t, given)
		if err != nil {
			b.logger.Error("a host has no limit of its own on its connections for now", "error", err)
		}
		b.addressLimits.Store(limits)
	}
	if count, listed := limits.counts[address.WithZone("")]; listed {
		return count
	}
	return config.MaxConnectionsPerAddress.Get(b.settings())
}
