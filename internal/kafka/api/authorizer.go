package api

import (
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/security/acl"
)

// Authorizer applies the ACLs, which are metadata, to callers.
type Authorizer struct {
	host    sched.Host
	logger  *slog.Logger
	catalog *cluster.Catalog

	isEnabled        bool
	superUsers       []string
	allowWithoutACLs bool
	log              denialLog
}

// NewAuthorizer takes the settings that the broker started with.
func NewAuthorizer(host sched.Host, logger *slog.Logger, settings config.Values, catalog *cluster.Catalog) *Authorizer {
	z := &Authorizer{
		host: host, logger: logger, catalog: catalog, isEnabled: config.AuthorizerClass.Get(settings) != "",
		superUsers: config.SuperUsers.Get(settings), allowWithoutACLs: config.AllowWithoutACLs.Get(settings),
	}
	if z.isEnabled && len(z.superUsers) == 0 && !z.allowWithoutACLs {
		logger.Warn("ACLs are on and super.users is empty, so only a principal that has Alter on the cluster already can change them")
	}
	return z
}

// IsEnabled tells whether ACLs are on.
func (z *Authorizer) IsEnabled() bool { return z.isEnabled }

func (z *Authorizer) restricts(caller conn.Caller) bool {
	return z.isEnabled && !caller.Internal && !slices.Contains(z.superUsers, caller.Principal)
}

// Require checks something that a caller has asked for by name. It logs a denial under the
// name of the request, and returns it as an error with Kafka's code.
func (z *Authorizer) Require(caller conn.Caller, request string, operation acl.Operation, resource acl.Resource) error {
	if !z.restricts(caller) {
		return nil
	}
	return z.accessOf(caller, request).Need(operation, resource)
}

func (z *Authorizer) accessOf(caller conn.Caller, request string) *Access {
	image := z.catalog.Image()
	return &Access{
		Image: image, authorizer: z, request: request,
		policy:  acl.Policy{ACLs: image.ACLs(), AllowWithoutACLs: z.allowWithoutACLs},
		subject: acl.Subject{Principal: caller.Principal, Address: caller.Address},
	}
}

// maxDenialLinesPerSecond keeps a client that is refused from filling the disk with log.
const maxDenialLinesPerSecond = 100

// denialLog counts the lines of the present second. Under contention it may let a few more through.
type denialLog struct {
	second, lines, omitted atomic.Int64
}

func (l *denialLog) admit(second int64) (omittedBefore int64, ok bool) {
	if l.second.Swap(second) != second {
		l.lines.Store(0)
	}
	if l.lines.Add(1) > maxDenialLinesPerSecond {
		l.omitted.Add(1)
		return 0, false
	}
	return l.omitted.Swap(0), true
}

func (a *Access) logDenial(operation acl.Operation, resource acl.Resource, decision acl.Decision) {
	omitted, ok := a.authorizer.log.admit(a.authorizer.host.Now().Unix())
	if !ok {
		return
	}
	rule := "no ACL allows it"
	if decision.By != (acl.Binding{}) {
		rule = decision.By.String()
	}
	attributes := []any{
		"principal", a.subject.Principal, "host", a.subject.Address.Unmap().String(), "operation", operation.String(),
		"resource", fmt.Sprintf("%s:%.300s", resource.Type, resource.Name), "request", a.request, "rule", rule,
	}
	if omitted > 0 {
		attributes = append(attributes, "omitted_before", omitted)
	}
	a.authorizer.logger.Info("access denied", attributes...)
}
