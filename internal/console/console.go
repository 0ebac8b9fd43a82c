// Package console gathers what the console and /api/v1 show. It is a Kafka client without
// sockets: it sends ordinary requests as the HTTP user, each to the node that a client
// would choose. So it covers a whole cluster, and shows nothing that ACLs keep from that user.
//
// Its exported types are the API's JSON, which internal/httpapi/openapi.yaml describes.
package console

import (
	"context"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/coord/share"
)

// ThisNode stands for the node that serves the HTTP request.
const ThisNode int32 = -1

// Source is the cluster, as the user in a context may see it.
type Source interface {
	// Ask sends a request to one node. It must return once ctx has ended.
	Ask(ctx context.Context, node int32, request kmsg.Request) (kmsg.Response, error)
	// MayWrite refuses a user who may write nothing, whatever the ACLs say.
	MayWrite(ctx context.Context) error
	// Now is the broker's clock, which a fault may have moved.
	Now() time.Time
	// EachRecord is b.Each within the memory that the node has for inflating batches.
	EachRecord(ctx context.Context, b batch.Batch, visit func(*batch.Record) bool) error

	// No Kafka request shows the rest, so it is the same for all users, and the console filters it.

	Audit(ctx context.Context, filter audit.Filter) (audit.Report, error)
	MarkAudit(ctx context.Context) (int64, error)
	ShareViews(ctx context.Context, group string) ([]share.View, error)
	// Integrity fails with errors.ErrUnsupported in a proxy.
	Integrity(ctx context.Context, node int32) (Integrity, error)

	// These two refuse a user who may not read the topic.

	History(ctx context.Context, query history.Query) (history.Report, error)
	SearchKey(ctx context.Context, search history.KeySearch) (history.Matches, error)
}

// maxScans is how many requests may read records at once, as each holds what it has fetched.
const maxScans = 4

// Console answers questions about a cluster. It is safe for concurrent use.
// It caches nothing, as two users may see different things: each call makes an inquiry of its own.
type Console struct {
	source  Source
	history *History
	scans   chan struct{} // a semaphore of maxScans
}

// New returns a console that takes the past of each group's lag from history.
func New(source Source, history *History) *Console {
	return &Console{source: source, history: history, scans: make(chan struct{}, maxScans)}
}

// The sizes of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 500
)

// Page chooses a part of a list.
type Page struct{ Skip, Limit int }

func pageOf[T any](all []T, page Page) []T {
	rest := all[min(page.Skip, len(all)):]
	return nonNil(rest[:min(page.Limit, len(rest))])
}

// nonNil makes sure that JSON shows no items as [], and not as null.
func nonNil[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func nameMatches(name, search string) bool {
	return strings.Contains(strings.ToLower(name), strings.ToLower(search))
}

// partitionID names a partition.
type partitionID struct {
	topic string
	index int32
}
