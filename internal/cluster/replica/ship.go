package replica

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// The calls by which a replica copies another's segments. Each request is a key and a number, and may have pieceTerms.
const (
	methodPrefix  = "replica."
	readMethod    = methodPrefix + "read"    // the batches from an offset
	exportMethod  = methodPrefix + "export"  // pins the whole log, and gives its manifest
	chunkMethod   = methodPrefix + "chunk"   // the export's bytes from a position
	releaseMethod = methodPrefix + "release" // ends the export

	// exportWasUnsound, as the number of a release, has the source look for its damage.
	exportWasUnsound = 1

	chunkBytes = 1 << 20
)

var errNoExport = errors.New("the export has lapsed")

func encodeCopyRequest(key Key, number int64) []byte {
	return kbin.AppendInt64(appendKey(nil, key), number)
}

// Serves tells whether a method is for Serve.
func Serves(method string) bool { return strings.HasPrefix(method, methodPrefix) }

// Serve answers a replica that is catching up, or mending itself.
func (n *Node) Serve(t *sched.Task, from int32, method string, request []byte) ([]byte, error) {
	in := &kbin.Reader{Src: request}
	key := readKey(in)
	number := in.Int64()
	g := n.group(key)
	if g == nil || !in.Ok() {
		return nil, kerr.ReplicaNotAvailable
	}
	reader := exportKey{group: key, node: from}
	switch method {
	case readMethod:
		return g.servePiece(t, in, func(maxBytes int64) ([]byte, error) { return readUnchanged(g.partition, number, maxBytes) })
	case exportMethod:
		export, err := g.partition.Export(t)
		if err != nil {
			return nil, err
		}
		n.exports.keep(g.scope, reader, export)
		return export.Manifest(), nil
	case chunkMethod:
		return g.servePiece(t, in, func(maxBytes int64) ([]byte, error) { return n.exports.read(reader, number, maxBytes) })
	case releaseMethod:
		if number == exportWasUnsound {
			n.exports.verify(t, reader)
		}
		n.exports.replace(reader, nil)
		return nil, nil
	}
	return nil, fmt.Errorf("%s is from a newer Weir", method)
}

// readUnchanged returns batches only if they are as they were written.
func readUnchanged(p *partition.Partition, from, maxBytes int64) ([]byte, error) {
	if from >= p.Bounds().HighWatermark {
		return nil, nil
	}
	fetched, err := p.Read(partition.ReadRequest{Offset: from, MaxBytes: maxBytes, AtLeastOne: maxBytes == chunkBytes})
	if err != nil {
		return nil, err
	}
	defer fetched.Release()
	if from < p.CompactedBelow() {
		return nil, kerr.OffsetOutOfRange
	}
	return fetched.AppendTo(nil)
}

type exportKey struct {
	group Key
	node  int32
}

// exportTable holds at most one export for each replica that is copying.
type exportTable struct {
	mu   sched.Mutex
	open map[exportKey]*lease
}

// lease pins an export for as long as it is being read.
type lease struct {
	export  *seglog.Export
	scope   *sched.Scope
	renewed sched.Signal
	users   atomic.Int32 // its task, and each read under way
}

func (et *exportTable) replace(key exportKey, next *lease) {
	et.mu.Lock()
	former := et.open[key]
	delete(et.open, key)
	if next != nil {
		et.open[key] = next
	}
	et.mu.Unlock()
	if former != nil {
		former.scope.Cancel()
	}
}

func (et *exportTable) keep(scope *sched.Scope, key exportKey, export *seglog.Export) {
	l := &lease{export: export, scope: scope.Child()}
	l.users.Store(1)
	et.replace(key, l)
	l.scope.Go("export", func(t *sched.Task) {
		for t.Wait(&l.renewed, t.Now().Add(copyTimeout)) == nil {
			// Each read renews the lease.
		}
		et.mu.Lock()
		if et.open[key] == l {
			delete(et.open, key)
		}
		et.mu.Unlock()
		l.scope.Cancel()
		l.leave()
	})
}

func (l *lease) leave() {
	if l.users.Add(-1) == 0 {
		l.export.Release()
	}
}

// join returns a lease, which the caller must leave, or nil.
func (et *exportTable) join(key exportKey) *lease {
	et.mu.Lock()
	defer et.mu.Unlock()
	l := et.open[key]
	if l != nil {
		l.users.Add(1)
	}
	return l
}

func (et *exportTable) verify(t *sched.Task, key exportKey) {
	if l := et.join(key); l != nil {
		defer l.leave()
		l.export.Verify(t)
	}
}

func (et *exportTable) read(key exportKey, position, maxBytes int64) ([]byte, error) {
	l := et.join(key)
	if l == nil {
		return nil, errNoExport
	}
	defer l.leave()
	l.renewed.Notify()
	if position < 0 || position > l.export.Size() {
		return nil, errMalformed
	}
	chunk := make([]byte, min(maxBytes, l.export.Size()-position))
	return chunk, l.export.ReadAt(chunk, position)
}
