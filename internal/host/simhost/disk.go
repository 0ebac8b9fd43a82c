package simhost

import (
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
)

// Disk outlives the processes that mount it.
type Disk struct {
	// Hook, if set, can fail any operation.
	Hook faultfs.Hook
	// SyncDelay is added to every sync. Lowering it also shortens those under way.
	SyncDelay time.Duration

	world     *World
	memory    *memfs.FS
	writes    int
	powerFail int // the write that the power does not last for; 0 for none
}

// NewDisk returns an empty disk.
func (w *World) NewDisk() *Disk {
	d := &Disk{world: w, memory: memfs.NewCrashable()}
	d.memory.DuringSync = d.sync
	w.disks = append(w.disks, d)
	return d
}

// sync takes the time of one. Like a system call, it cannot be canceled.
func (d *Disk) sync(*sched.Task) {
	const lookInterval = 100 * time.Millisecond
	w := d.world
	w.delay(w.options.SyncTime.draw(w.diskRandom))
	for began := w.elapsed; w.elapsed-began < d.SyncDelay; {
		w.delay(min(d.SyncDelay-(w.elapsed-began), lookInterval))
	}
}

// Mount returns the disk as p sees it, until p crashes.
func (d *Disk) Mount(p *Process) sys.FS {
	p.disks = append(p.disks, d)
	return faultfs.Wrap(d.memory, func(kind faultfs.Kind, path string) error {
		if p.dead {
			return memfs.ErrCrashed
		}
		if kind.Mutates() {
			d.writes++
			if d.writes == d.powerFail {
				p.PowerOff()
			}
		}
		if d.Hook != nil {
			return d.Hook(kind, path)
		}
		return nil
	})
}

// Files is the disk's present content, for a test to look at or to damage.
func (d *Disk) Files() *memfs.FS { return d.memory }

// LosePowerAt powers off the process that attempts the nth change or sync from now,
// counting from 1, in place of that operation. 0 withdraws the order.
func (d *Disk) LosePowerAt(n int) { d.powerFail = d.writes + n }

func (d *Disk) crash(powerLost bool) {
	if powerLost {
		d.memory = d.memory.PowerLoss(d.world.diskRandom.Uint64())
	} else {
		d.memory = d.memory.Kill()
	}
}
