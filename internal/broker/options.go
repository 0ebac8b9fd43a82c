package broker

import (
	"log/slog"
	"math"
	"net/netip"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
)

// Options is what a node is made of.
type Options struct {
	// Scope is the parent of the node's tasks, and so chooses the host.
	Scope    *sched.Scope
	Disk     sys.FS
	Settings config.Values
	// NoFsync acknowledges writes once the kernel has them. Metadata is synced regardless.
	NoFsync bool
	Logger  *slog.Logger
	// Observer and Faults may be nil.
	Observer event.Observer
	Faults   fault.Hook
	// MaxDescriptors, if it is above 0, is how many files and sockets may be open together.
	MaxDescriptors int
	// MemoryBytes, if it is above 0, is the memory that the process may use.
	MemoryBytes int64
	// SegmentBytes, if it is above 0, replaces every log's segment size. It lets a test
	// go below the smallest that the setting allows.
	SegmentBytes int64
	// LookUpHost, if it is set, finds the addresses of a host's name.
	LookUpHost func(t *sched.Task, name string) ([]netip.Addr, error)
	// Cluster is nil for one node.
	Cluster *cluster.Options
}

// Log files get a quarter of the descriptors at most, and connections leave them
// that and a reserve. With none to spare, no segment could be opened and no directory synced.
const descriptorShares, maxReservedDescriptors = 4, 256

func (o *Options) maxOpenFiles() int {
	files := config.MaxOpenSegmentFiles.Get(o.Settings)
	if o.MaxDescriptors > 0 {
		files = min(files, max(o.MaxDescriptors/descriptorShares, 1))
	}
	return files
}

func (o *Options) maxSockets() int {
	if o.MaxDescriptors <= 0 {
		return math.MaxInt
	}
	return o.MaxDescriptors - o.maxOpenFiles() - min(o.MaxDescriptors/descriptorShares, maxReservedDescriptors)
}
