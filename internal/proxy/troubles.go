package proxy

import (
	"log/slog"
	"time"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// quietTime is how long one trouble with one broker is not logged again.
const quietTime = 10 * time.Second

var upstreamFailures = metrics.Counter("weir_proxy_upstream_failures_total", "In a proxy, what has gone wrong between it and the cluster.", "cause")

// trouble is a way in which the cluster fails a client or the proxy.
type trouble struct{ label, message string }

var (
	cannotConnect = trouble{"cannot_connect", "cannot connect to the cluster"}
	hungUp        = trouble{"hung_up", "the cluster closed a client's connection"}
	slow          = trouble{"slow", "a client gave up waiting for the cluster"}
	loginRefused  = trouble{"login_refused", "the cluster refused a client's login"}
	badReply      = trouble{"bad_reply", "closing a connection whose response cannot be passed on"}
	cannotAsk     = trouble{"cannot_ask", "the cluster does not answer the proxy's own login, so the audit is blind; check --command-config"}
)

// troubles counts them all, and keeps a flood of them from flooding the log.
type troubles struct {
	logger *slog.Logger
	counts metrics.Tally[string]

	mu       sched.Mutex
	loggedAt map[troubleAt]time.Time
}

type troubleAt struct {
	trouble
	broker int32
}

func newTroubles(host sched.Host, logger *slog.Logger) *troubles {
	r := &troubles{logger: logger, loggedAt: map[troubleAt]time.Time{}}
	r.mu.Init(host, sched.RankLeaf)
	for _, kind := range []trouble{cannotConnect, hungUp, slow, loginRefused, badReply, cannotAsk} {
		r.counts.Add(kind.label, 0)
	}
	return r
}

func (r *troubles) report(now time.Time, kind trouble, broker int32, cause error, attributes ...any) {
	r.counts.Add(kind.label, 1)
	key := troubleAt{kind, broker}
	r.mu.Lock()
	isDue := now.Sub(r.loggedAt[key]) >= quietTime
	if isDue {
		if len(r.loggedAt) > MaxBrokers {
			clear(r.loggedAt)
		}
		r.loggedAt[key] = now
	}
	r.mu.Unlock()
	if !isDue {
		return
	}
	if broker != upstream.AnyBroker {
		attributes = append(attributes, "broker", broker)
	}
	r.logger.Warn(kind.message, append(attributes, "reason", cause.Error())...)
}

func (r *troubles) collect(s *metrics.Scrape) { s.AddTally(upstreamFailures, &r.counts) }
