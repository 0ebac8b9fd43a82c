package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/kafka/conn"
)

const defaultListen = "127.0.0.1:9092"

// planListeners applies the two flags to the listeners that the settings name.
func planListeners(values config.Values, listen, advertise string) ([]config.Listener, error) {
	planned, err := values.Listeners()
	if err != nil {
		return nil, err
	}
	first := &planned[0]
	if listen != "" {
		if _, _, err := config.SplitAddress(listen); err != nil {
			return nil, fmt.Errorf("the address to listen on: %w", err)
		}
		// The same port in both means that there is no port mapping, so the advertised one follows the listener.
		_, oldPort, _ := config.SplitAddress(first.Address)
		if name, port, err := config.SplitAdvertised(first.Advertised); err == nil && port == oldPort {
			first.Advertised = net.JoinHostPort(name, "0")
		}
		first.Address, planned = listen, planned[:1]
	}
	if advertise != "" {
		if _, _, err := config.SplitAdvertised(advertise); err != nil {
			return nil, fmt.Errorf("the address to advertise: %w", err)
		}
		first.Advertised = advertise
	}
	return planned, nil
}

// listen binds the planned listeners, which stay bound until the server closes. The result begins with them, in order.
func (s *process) listen(ctx context.Context, values config.Values, planned []config.Listener) ([]conn.Listener, error) {
	var bound []conn.Listener
	for _, plan := range planned {
		listener, err := s.bind(ctx, plan)
		if err != nil {
			return nil, fmt.Errorf("cannot listen for Kafka clients on %s: %w; free that address, or choose another with --listen", plan.Address, bindCause(err))
		}
		bound = append(bound, listener)
	}
	plans := slices.Clone(planned) // of each that is bound
	// Some clients take localhost to mean ::1 and try nothing else. They are pointed at 127.0.0.1 once they are in.
	for i, plan := range planned {
		if name, _, _ := config.SplitAddress(plan.Address); name != "localhost" && plan.Address != defaultListen {
			continue
		}
		address := bound[i].Addr()
		twin := plan
		twin.Address, twin.Advertised = net.JoinHostPort("::1", strconv.Itoa(int(address.Port()))), cmp.Or(plan.Advertised, address.String())
		if listener, err := s.bind(ctx, twin); err == nil { // the machine may have no IPv6
			bound, plans = append(bound, listener), append(plans, twin)
		}
	}
	for i, plan := range plans {
		security, err := conn.SecurityOf(s.host, values, plan)
		if err != nil {
			return nil, fmt.Errorf("the listener %s: %w", plan.Name, err)
		}
		bound[i].Name, bound[i].Security = plan.Name, security
		if plan.UsesTLS() {
			tlsConfig, err := s.tlsConfig(values, plan.Name, values.ClientAuthOf(plan))
			if err != nil {
				return nil, err
			}
			bound[i].Listener = host.ServeTLS(bound[i].Listener, tlsConfig)
		}
	}
	return bound, nil
}

func (s *process) bind(ctx context.Context, plan config.Listener) (conn.Listener, error) {
	socket, err := host.Listen(ctx, plan.Address)
	if err != nil {
		return conn.Listener{}, err
	}
	s.onClose(func() error {
		if err := socket.Close(); !errors.Is(err, net.ErrClosed) {
			return err
		}
		return nil // the broker has closed it
	})
	name, port, _ := config.SplitAdvertised(plan.Advertised) // none gives the zero values, which mean the connection's own
	return conn.Listener{Listener: socket, AdvertisedHost: name, AdvertisedPort: port}, nil
}

// bindCause drops the part of an error that repeats the address.
func bindCause(err error) error {
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err
	}
	return err
}

// displayAddress writes a listener's address. Go reports every wildcard as [::], which fewer clients can dial than 0.0.0.0.
func displayAddress(address netip.AddrPort) string {
	ip := address.Addr().Unmap()
	if ip.IsUnspecified() {
		ip = netip.IPv4Unspecified()
	}
	return netip.AddrPortFrom(ip, address.Port()).String()
}
