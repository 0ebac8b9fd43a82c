package audit_test

import (
	"flag"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

var allProxied = flag.Bool("proxied", false, "")

func (s *stage) putProxyInFront() {
	s.proxy = node.NewProxy(s.nodes...)
	if *trace {
		s.proxy.Observer = func(at time.Time, e event.Event) { s.Logf("%s PROXY %s %+v", at.Format("04:05.000"), e.Kind(), e) }
	}
	s.ok(s.proxy.Start(s.task))
	s.admin = client.NewAdmin(s.task.Scope(), s.node.Env(s.task))
}
