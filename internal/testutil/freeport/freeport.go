// Package freeport finds loopback addresses for tests and benchmarks that must know one before
// its server starts, as the nodes of a cluster must.
package freeport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// The ports lie below those that systems give to port 0 and to outgoing connections,
// so nothing takes one by chance while its server is down.
const firstPort, portCount = 20000, 12000

var given sync.Map // of addresses

// Address returns a HOST:PORT on which nothing listens, and which this process has not had before.
func Address() (string, error) {
	const tries = 100
	err := errors.New("this process has had them all")
	for range tries {
		address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(portCount))
		if _, had := given.LoadOrStore(address, nil); had {
			continue
		}
		var listener net.Listener
		listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", address)
		if err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("finding a free port: %w", err)
}
