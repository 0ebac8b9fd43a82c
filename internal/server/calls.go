package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/fault"
)

// Call runs work as a task of the server's broker. The end of ctx, or of the server, cancels it.
func Call[R any](ctx context.Context, s *Server, work func(*broker.Broker, *sched.Task) (R, error)) (R, error) {
	return enter(ctx, &s.doorway, work)
}

// Audit returns the findings, covering every request answered before the call.
func (s *Server) Audit(ctx context.Context, filter audit.Filter) (audit.Report, error) {
	return Call(ctx, s, func(node *broker.Broker, t *sched.Task) (audit.Report, error) { return node.Auditor.Report(t, filter) })
}

// MarkAudit sets a mark, from which a later report can start.
func (s *Server) MarkAudit(ctx context.Context) (int64, error) {
	return Call(ctx, s, func(node *broker.Broker, t *sched.Task) (int64, error) { return node.Auditor.Mark(t) })
}

// Rules returns the fault rules, or nil if faults are off.
func (s *Server) Rules() *fault.Rules { return s.rules }

// Intervene injects a fault, and says in a sentence what it did.
func (s *Server) Intervene(ctx context.Context, i fault.Intervention) (outcome string, err error) {
	if i.Verb == fault.AdvanceClock {
		outcome, err = s.advanceClock(i.By)
	} else {
		outcome, err = Call(ctx, s, func(node *broker.Broker, t *sched.Task) (string, error) { return node.Coordinators.Intervene(t, i) })
	}
	if err == nil {
		s.logger.Info("injected a fault", "action", i.Verb, "outcome", outcome)
	}
	return outcome, err
}

func (s *Server) advanceClock(by time.Duration) (string, error) {
	if !s.inMemory {
		return "", errors.New("the clock moves only under --memory, as a data directory would keep times from the future and lose records to retention")
	}
	s.clockMu.Lock()
	defer s.clockMu.Unlock()
	if time.Until(s.host.Now())+by > fault.MaxAdvance {
		return "", errors.New("that would put the clock more than 100 years ahead; start a new broker")
	}
	s.host.Advance(by)
	return "The broker's clock now reads " + s.host.Now().UTC().Format(time.RFC3339) + ".", nil
}

// logInjections leaves a line for each request that a rule acts on, so that nobody takes it for a real fault.
func logInjections(logger *slog.Logger) event.Observer {
	return func(_ time.Time, e event.Event) {
		if injected, ok := e.(fault.Injected); ok {
			logger.Info("injected a fault", "rule", injected.RuleID, "fault", injected.Action, "api", injected.API, "client", injected.ID)
		}
	}
}
