package runner

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/rpc"
)

// tap copies an actor's requests and responses into the diary.
type tap struct {
	rpc.Dialer
	actor *actor
}

// Tap implements rpc.Tap.
func (t tap) Tap(request kmsg.Request) func([]byte) {
	exchange := &diary.Exchange{Actor: t.actor.spec.Name, Key: request.Key(), Version: request.GetVersion(), Request: request.AppendTo(nil)}
	t.actor.note(exchange)
	return func(body []byte) {
		t.actor.mu.Lock()
		defer t.actor.mu.Unlock()
		exchange.Response, exchange.EntriesAtResponse = append([]byte{}, body...), len(t.actor.entries)
	}
}
