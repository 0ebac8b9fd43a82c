package server

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxHTTPConnections fits in the descriptors that Kafka's connections leave free.
const maxHTTPConnections = 128

// httpConnections closes the connection that has gone longest without a change of state
// when there are too many. Refusing the newest would let idle ones shut out the probes.
type httpConnections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (h *httpConnections) track(conn net.Conn, state http.ConnState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = slices.DeleteFunc(h.open, func(other net.Conn) bool { return other == conn })
	if state != http.StateClosed && state != http.StateHijacked {
		h.open = append(h.open, conn)
	}
	if len(h.open) > maxHTTPConnections {
		oldest := h.open[0]
		if encrypted, ok := oldest.(*tls.Conn); ok {
			oldest = encrypted.NetConn() // TLS's goodbye could wait for the peer
		}
		h.open = slices.Delete(h.open, 0, 1)
		_ = oldest.Close()
	}
}
