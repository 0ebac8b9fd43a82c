package weirproc

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// relay passes connections on to a loopback port. While it is cut it holds back their bytes and their ends.
type relay struct {
	address, target string

	mu     sync.Mutex
	healed *sync.Cond
	cut    bool
	// tap, if it is set, sees each run of bytes before it is passed on.
	tap atomic.Pointer[func([]byte)]
}

func startRelay(t testing.TB, target string) *relay {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{address: listener.Addr().String(), target: target}
	r.healed = sync.NewCond(&r.mu)
	t.Cleanup(func() {
		_ = listener.Close() // the connections end with the processes
		r.setCut(false)
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.serve(t.Context(), conn)
		}
	}()
	return r
}

func (r *relay) setCut(cut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = cut
	r.healed.Broadcast()
}

func (r *relay) awaitHealing() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.cut {
		r.healed.Wait()
	}
}

func (r *relay) serve(ctx context.Context, from net.Conn) {
	defer from.Close()
	r.awaitHealing()
	if to, err := new(net.Dialer).DialContext(ctx, "tcp", r.target); err == nil {
		go r.pass(from, to)
		r.pass(to, from)
	}
}

func (r *relay) pass(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		r.awaitHealing()
		if tap := r.tap.Load(); tap != nil {
			(*tap)(buffer[:n])
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}
