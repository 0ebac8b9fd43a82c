package serve

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
)

// notifyReady tells systemd that the broker serves, if it is a unit of Type=notify.
func notifyReady(ctx context.Context) error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unixgram", socket)
	if err != nil {
		return err
	}
	_, err = io.WriteString(conn, "READY=1")
	return errors.Join(err, conn.Close())
}
