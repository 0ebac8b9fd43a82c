package conn

import (
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/sasl"
)

// Env is what a server is made of.
type Env struct {
	// Scope is the parent of the listeners' and the connections' tasks. Its end closes them all.
	Scope    *sched.Scope
	Logger   *slog.Logger
	Observer event.Observer
	Limits   Limits
	// Settings gives the broker's present ones.
	Settings func() config.Values
	// Credentials gives those of a stored user.
	Credentials sasl.Directory
	// LookUpHost, if it is set, finds the addresses of a host's name.
	LookUpHost func(t *sched.Task, name string) ([]netip.Addr, error)
	// OnClose is told of a connection that has ended, after its last request.
	OnClose func(now time.Time, connection uint64)
}

// Server has a node's connections. It is safe for concurrent use.
type Server struct {
	env     Env
	host    sched.Host
	handler Handler
	apis    [kmsg.MaxKey + 1]*API

	accepting      *sched.Scope // within env.Scope
	connections    connectionTable
	addressLimits  atomic.Pointer[addressLimits]
	passwordChecks *sched.Semaphore
	counts         counts
}

// NewServer starts nothing. Call SetHandler before Serve.
func NewServer(env Env) *Server {
	s := &Server{env: env, host: env.Scope.Host(), accepting: env.Scope.Child(), passwordChecks: sched.NewSemaphore(maxPasswordChecks)}
	s.connections.init(s.host, env.Limits)
	return s
}

// SetHandler says what serves the requests, and which APIs those may be. They must include ApiVersions.
func (s *Server) SetHandler(handler Handler, apis []API) {
	s.handler = handler
	for i, api := range apis {
		s.apis[api.Key] = &apis[i]
		// A series must exist before its first event, which Prometheus's rate() would otherwise miss.
		// Every pair of an API and an error would be too many.
		s.counts.byAPI[api.Key].errors.Add(kerr.KafkaStorageError.Code, 0)
	}
}

// API returns nil for a key that is not served.
func (s *Server) API(key kmsg.Key) *API {
	if key < 0 || int(key) >= len(s.apis) {
		return nil
	}
	return s.apis[key]
}

// StartChores starts the tasks that close idle and slow connections.
func (s *Server) StartChores(scope *sched.Scope) {
	scope.Go("idle connections", s.closeIdleConnections)
	scope.Go("slow senders", s.connections.receiving.evictSlowSenders)
}

// StopAccepting closes the listeners, and keeps the connections.
func (s *Server) StopAccepting() { s.accepting.Cancel() }

// HasConnections tells whether any client is connected.
func (s *Server) HasConnections() bool {
	open, _ := s.connections.count()
	return open > 0
}
