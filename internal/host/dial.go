package host

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const dialTimeout = 10 * time.Second

// Dial connects to a TCP address. Canceling the task gives up.
func (h *Host) Dial(t *sched.Task, address string) (sys.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	defer t.Scope().OnCancel(cancel)()
	c, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	tcp, _ := c.(*net.TCPConn)
	return conn{tcp}, nil
}

// LookUpHost returns the addresses of a name.
func (h *Host) LookUpHost(t *sched.Task, name string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	defer t.Scope().OnCancel(cancel)()
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}
