package conn

import (
	"net/netip"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
)

func TestALobbyKeepsAClientThatComesBeforeTheFirstAccept(t *testing.T) {
	const port = 9092
	for _, start := range []time.Duration{0, startPatience / 2, 2 * startPatience} {
		world := simhost.New(simhost.Options{})
		node, client := world.Start("node"), world.Start("client")
		err := world.Run(func(task *sched.Task) {
			listener, err := node.Listen(port)
			if err != nil {
				t.Error(err)
				return
			}
			waiting := TurnAwayUntilServed(node.Scope(), listener).(*lobby)
			defer waiting.Close()
			_ = task.Sleep(start)
			waiting.open()

			socket, err := client.Dial(task, netip.AddrPortFrom(node.IP(), port).String())
			if err != nil {
				t.Error(err)
				return
			}
			_ = task.Sleep(2 * startPatience)
			accepted, err := waiting.Accept(task)
			if err != nil || accepted.RemoteAddr() != socket.LocalAddr() {
				t.Errorf("after a start of %v, the client was not accepted: %v", start, err)
			}
		})
		if err != nil {
			t.Errorf("after a start of %v: %v", start, err)
		}
	}
}
