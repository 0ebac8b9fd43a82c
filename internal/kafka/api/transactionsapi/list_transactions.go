package transactionsapi

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v1 filters by duration, and v2 by a pattern.
var listTransactionsAPI = api.Serve(0, 2, (*handlers).listTransactions,
	api.Guarded("Describe on each transactional id", guardListTransactions))

// maxIDPatternBytes bounds the work of compiling and matching a client's pattern.
const maxIDPatternBytes = 4096

func (h *handlers) listTransactions(t *sched.Task, _ api.Call, req *kmsg.ListTransactionsRequest) kmsg.Response {
	pattern, err := compileIDPattern(req.TransactionalIDPattern)
	if err != nil {
		return &kmsg.ListTransactionsResponse{ErrorCode: kerr.InvalidRegularExpression.Code}
	}
	all, err := h.Transactions.List(t)
	if err != nil {
		return &kmsg.ListTransactionsResponse{ErrorCode: errcode.Of(err)}
	}
	resp := kmsg.NewPtrListTransactionsResponse()
	states, producerIDs := slices.Compact(slices.Sorted(slices.Values(req.StateFilters))), slices.Sorted(slices.Values(req.ProducerIDFilters))
	knownStates := kmsg.TransactionStateStrings()
	for _, state := range states {
		if !slices.Contains(knownStates, state) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, state)
		}
	}
	now := t.Now().UnixMilli()
	for _, x := range all {
		isLongEnough := req.DurationFilterMillis < 0 || now-x.StartedAtMillis > req.DurationFilterMillis
		if isLongEnough && passesFilter(states, x.State.String()) && passesFilter(producerIDs, x.Producer.ID) && (pattern == nil || pattern.MatchString(x.ID)) {
			resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: x.ID, ProducerID: x.Producer.ID, TransactionState: x.State.String(),
			})
		}
	}
	return resp
}

// passesFilter takes a sorted filter. An empty one lets everything pass.
func passesFilter[T cmp.Ordered](filter []T, value T) bool {
	_, found := slices.BinarySearch(filter, value)
	return found || len(filter) == 0
}

// compileIDPattern returns an expression that must match a whole id, or nil for none.
func compileIDPattern(pattern *string) (*regexp.Regexp, error) {
	if pattern == nil || *pattern == "" {
		return nil, nil
	}
	if len(*pattern) > maxIDPatternBytes {
		return nil, kerr.InvalidRegularExpression
	}
	// Parsed alone first, so that unbalanced brackets cannot pair with those added here.
	parsed, err := syntax.Parse(*pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return regexp.Compile(`\A(?:` + parsed.String() + `)\z`)
}

func guardListTransactions(a *api.Access, _ *kmsg.ListTransactionsRequest) api.Ruling {
	return api.Amend(func(resp *kmsg.ListTransactionsResponse) {
		resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(state kmsg.ListTransactionsResponseTransactionState) bool {
			return !a.May(acl.Describe, acl.TransactionalID(state.TransactionalID))
		})
	})
}
