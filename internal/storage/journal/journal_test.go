package journal_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/journal"
)

var key = journal.Key{Kind: journal.KindRaft, Topic: [16]byte{7}, Index: 3}

// rig writes numbered records. Its Release takes all that were appended to be safe elsewhere.
type rig struct {
	*testing.T
	*journal.Journal
	task      *sched.Task
	disk      *memfs.FS
	fault     faultfs.Hook
	scope     *sched.Scope
	fileBytes int64

	next, acknowledged, released uint64
}

func withRig(t *testing.T, seed uint64, fileBytes int64, test func(*rig)) {
	t.Helper()
	err := simhost.New(simhost.Jittery(seed)).Run(func(task *sched.Task) {
		r := &rig{T: t, task: task, disk: memfs.NewCrashable(), fileBytes: fileBytes}
		r.disk.DuringSync = func(t *sched.Task) { _ = t.Sleep(time.Millisecond) }
		r.must(r.open())
		r.Started()
		test(r)
		r.scope.Cancel()
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() (err error) {
	r.scope = r.task.Scope().Child()
	disk := faultfs.Wrap(r.disk, func(kind faultfs.Kind, path string) error {
		if r.fault == nil {
			return nil
		}
		return r.fault(kind, path)
	})
	r.Journal, err = journal.Open(r.task, journal.Env{
		Scope: r.scope, Disk: datadir.NewGuard(r.scope.Host(), disk), Logger: slog.New(slog.DiscardHandler), FileBytes: r.fileBytes,
		Release: func(*sched.Task) error { r.released = r.next; return nil },
	})
	return err
}

func (r *rig) stop(next *memfs.FS) {
	r.scope.Stop(r.task)
	r.disk, r.fault = next, nil
}

func filler(number uint64) []byte { return bytes.Repeat([]byte{byte(number)}, int(number*37%700)) }

func (r *rig) add() (journal.Position, error) {
	position, err := r.Append(key, binary.BigEndian.AppendUint64(nil, r.next), filler(r.next))
	if err == nil {
		r.next++
	}
	return position, err
}

func (r *rig) write() error {
	position, err := r.add()
	var signal sched.Signal
	var synced bool
	for ; err == nil; r.must(r.task.Wait(&signal, sched.Forever)) {
		if synced, err = r.Await(position, &signal); synced {
			r.acknowledged = r.next
			return nil
		} else if err != nil {
			break
		}
	}
	return err
}

// restart checks that the journal holds, in order, every acknowledged record that was not released.
func (r *rig) restart(next *memfs.FS) {
	r.Helper()
	r.stop(next)
	r.must(r.open())
	due, first := r.released, true
	r.must(r.Recovered(key, func(payload []byte) error {
		number := binary.BigEndian.Uint64(payload)
		if !bytes.Equal(payload[8:], filler(number)) || number > max(due, r.released) || !first && number < due {
			r.Fatalf("found record %d of %d bytes where %d is due", number, len(payload), due)
		}
		due, first = number+1, false
		return nil
	}))
	if due = max(due, r.released); due < r.acknowledged {
		r.Fatalf("records %d to %d were acknowledged and are lost", due, r.acknowledged-1)
	}
	r.next, r.acknowledged = due, due
	r.Started()
}

func (r *rig) files() (names []string) {
	r.disk.Walk(func(name string, _ []byte) {
		if strings.HasSuffix(name, ".journal") {
			names = append(names, name)
		}
	})
	return names
}

func TestCrashesAndFaultsLoseNothingAcknowledged(t *testing.T) {
	for seed := range uint64(300) {
		withRig(t, seed, 3000, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 1))
			for range 150 {
				switch draw := random.IntN(40); {
				case draw == 0:
					r.restart(r.disk.Kill())
				case draw <= 2:
					r.restart(r.disk.PowerLoss(random.Uint64()))
				case draw == 3:
					cause := []error{faultfs.ErrIO, faultfs.ErrNoSpace, faultfs.ErrPagesLost}[random.IntN(3)]
					r.fault = func(kind faultfs.Kind, _ string) error {
						if kind.Mutates() && random.IntN(4) == 0 {
							return cause
						}
						return nil
					}
				case draw <= 5:
					r.fault = nil
					r.must(r.task.Sleep(time.Second))
					r.must(r.write())
				case draw == 6:
					_ = r.Drain(r.task)
				case draw <= 20:
					position, _ := r.add()
					_, _ = r.Await(position, new(sched.Signal))
					r.must(r.task.Sleep(time.Duration(random.IntN(1500)) * time.Microsecond))
				default:
					_ = r.write()
				}
			}
		})
	}
}

func TestAppendsShareOneWriteAndOneSync(t *testing.T) {
	withRig(t, 1, 0, func(r *rig) {
		if files := r.files(); len(files) > 0 {
			t.Fatalf("files before the first append: %v", files)
		}
		r.must(r.write())
		counts := map[faultfs.Kind]int{}
		r.fault = func(kind faultfs.Kind, path string) error {
			if strings.HasSuffix(path, ".journal") {
				counts[kind]++
			}
			return nil
		}
		for range 1000 {
			_, err := r.add()
			r.must(err)
		}
		r.must(r.write())
		if counts[faultfs.Write] != 1 || counts[faultfs.Sync] != 1 {
			t.Errorf("operations: %v", counts)
		}
	})
}

func TestTrimmingBoundsTheFiles(t *testing.T) {
	withRig(t, 1, 3000, func(r *rig) {
		for range 500 {
			if r.must(r.write()); len(r.files()) > 2 {
				t.Fatalf("files: %v", r.files())
			}
		}
		r.must(r.Drain(r.task))
		r.must(r.Close(r.task))
		if len(r.files()) > 0 || r.disk.OpenFiles() > 0 {
			t.Errorf("after a drain: files %v, %d open", r.files(), r.disk.OpenFiles())
		}
		r.restart(r.disk.PowerLoss(0))
	})
}

func TestDamageIsNotTakenForATornTail(t *testing.T) {
	withRig(t, 1, 0, func(r *rig) {
		for range 3 {
			r.must(r.write())
		}
		r.stop(r.disk.Kill())
		name := r.files()[0]
		sound, err := sys.ReadFile(r.disk, name)
		r.must(err)
		refused := func(what string, position int) {
			if damage, ok := errors.AsType[*journal.DamageError](r.open()); !ok || damage.Position > int64(position) {
				t.Fatalf("%s at byte %d: %v", what, position, damage)
			}
		}
		for position := range len(bytes.TrimRight(sound, "\x00")) {
			damaged := bytes.Clone(sound)
			damaged[position] ^= 4
			r.must(sys.ReplaceFile(r.task, r.disk, name, damaged))
			refused("a flipped bit", position)
			r.must(sys.ReplaceFile(r.task, r.disk, name, sound[:position]))
			refused("a cut", position)
		}
		r.must(r.disk.RemoveAll(name))
		refused("a missing file", 0)
	})
}
