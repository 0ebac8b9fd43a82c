package broker

import (
	"fmt"
	"sync/atomic"

	"github.com/weirmq/weir/internal/security/acl"
)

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

func (a *access) logDenial(operation acl.Operation, resource acl.Resource, decision acl.Decision) {
	omitted, ok := a.broker.authorizer.log.admit(a.broker.host.Now().Unix())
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
	a.broker.logger.Info("access denied", attributes...)
}
