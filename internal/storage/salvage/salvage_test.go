package salvage_test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/salvage"
	"github.com/weirmq/weir/internal/storage/seglog"
)

var seeds = flag.Int("seeds", 200, "seeds for the test of random damage")

var topics = []string{"plain", "compacted"}

// rig is a simulated broker with two topics of one partition.
type rig struct {
	*testing.T
	task   *sched.Task
	node   *node.Node
	random *rand.Rand
}

func withRig(t *testing.T, seed uint64, test func(*rig)) {
	t.Helper()
	withRigOf(t, seed, node.Options{}, test)
}

func withRigOf(t *testing.T, seed uint64, options node.Options, test func(*rig)) {
	t.Helper()
	options.SegmentBytes = cmp.Or(options.SegmentBytes, 700)
	options.Settings = map[string]string{"log.index.interval.bytes": "100", "weir.audit.enable": "false"}
	err := node.Play(simhost.Options{Seed: seed}, options, func(task *sched.Task, n *node.Node) {
		r := &rig{T: t, task: task, node: n, random: rand.New(rand.NewPCG(seed, 0))}
		r.must(n.Broker.Node.Controller.EnsureTopics(task, []cluster.NewTopic{{Name: "plain", Partitions: 1}}))
		r.must(client.NewAdmin(task.Scope(), n.Env(task)).CreateTopic(task, "compacted", 1, map[string]string{"cleanup.policy": "compact"}))
		test(r)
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

func (r *rig) disk() sys.FS                          { return r.node.Disk.Files() }
func (r *rig) log(topic string) *partition.Partition { return r.node.Broker.Partitions(topic)[0] }

func (r *rig) write(topic string, writer batch.Producer, count int) int64 {
	p, records := r.log(topic), make([]batch.Record, count)
	for i := range records {
		records[i] = batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: fmt.Append(nil, r.random.IntN(30)), Value: fmt.Append(nil, "value-", r.random.Uint32())}
	}
	guard, _ := p.Guard(r.task.Now(), writer, false)
	receipt, err := p.Produce(r.task.Now(), batch.Build(writer, batch.None, records...), guard)
	r.must(err)
	r.must(p.AwaitCommit(r.task, receipt, sched.Forever))
	return receipt.FirstOffset
}

func (r *rig) writeAborted(producerID int64) {
	r.write("plain", batch.Producer{ID: producerID, Transactional: true}, 1)
	receipt, err := r.log("plain").AppendMarker(r.task.Now(), batch.Marker{ProducerID: producerID})
	r.must(err)
	r.must(r.log("plain").AwaitCommit(r.task, receipt, sched.Forever))
}

// fill leaves segments of every sort: trimmed, compacted, checkpointed, synced, and only in the journal.
func (r *rig) fill() {
	for i := range 30 {
		for _, topic := range topics {
			r.write(topic, batch.Anonymous, 1+r.random.IntN(3))
		}
		switch i {
		case 5, 12:
			r.writeAborted(int64(i))
		case 15:
			_, err := r.log("plain").DeleteRecords(r.task, r.random.Int64N(10))
			r.must(err)
			_, err = r.log("compacted").Compact(r.task, 1<<20)
			r.must(err)
		}
	}
	r.must(r.task.Sleep(time.Second))
}

// values maps "topic/offset" to the value there, aborted or not.
func (r *rig) values() map[string]string {
	found := map[string]string{}
	for _, topic := range topics {
		r.must(r.log(topic).Scan(r.task, 0, func(b batch.Batch) error {
			return b.Each(func(record *batch.Record) bool {
				if !b.Control() && record.Offset >= r.log(topic).Bounds().Start {
					found[fmt.Sprint(topic, "/", record.Offset)] = string(record.Value)
				}
				return true
			})
		}))
	}
	return found
}

func (r *rig) files() map[string]string {
	files := map[string]string{}
	r.node.Disk.Files().Walk(func(name string, content []byte) { files[name] = string(content) })
	return files
}

func (r *rig) find(part string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.files())), func(name string) bool { return !strings.Contains(name, part) })
}

func (r *rig) edit(name string, change func([]byte) []byte) {
	r.must(sys.ReplaceFile(r.task, r.disk(), name, change([]byte(r.files()[name]))))
}

func (r *rig) check() salvage.Report {
	r.Helper()
	before := r.files()
	report, err := salvage.Check(r.task, r.disk())
	r.must(err)
	_, err = salvage.Run(r.task, r.disk(), true)
	if r.must(err); !maps.Equal(before, r.files()) {
		r.Fatal("a check or a dry run changed a file")
	}
	return report
}

func (r *rig) wantSound() {
	r.Helper()
	if report := r.check(); len(report.Damages) > 0 {
		r.Fatalf("damage: %+v", report.Damages)
	}
}

func (r *rig) salvageAndStart() salvage.Report {
	r.Helper()
	report, err := salvage.Run(r.task, r.disk(), false)
	r.must(err)
	r.wantSound()
	r.must(r.node.Start(r.task))
	return report
}

// damage harms one file, and says how.
func (r *rig) damage() string {
	files := r.files()
	names := slices.DeleteFunc(r.find("/"), func(name string) bool {
		return len(files[name]) == 0 || path.Base(name) == "synced" || path.Base(name) == "spare"
	})
	name := names[r.random.IntN(len(names))]
	at, how := r.random.IntN(len(files[name])), r.random.IntN(6)
	r.edit(name, func(data []byte) []byte {
		switch how {
		case 0:
			return data[:at]
		case 1:
			clear(data[at:min(at+200, len(data))])
		default:
			data[at] ^= 1 << r.random.IntN(8)
		}
		return data
	})
	if how == 2 {
		r.must(r.disk().RemoveAll(name))
	}
	return fmt.Sprint(name, " at ", at, " in way ", how)
}

func TestSalvageKeepsAllButTheOffsetsThatItNames(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count /= 10
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withRig(t, seed, func(r *rig) {
				r.fill()
				want, end := r.values(), r.log("plain").Bounds().End
				switch seed % 3 {
				case 0:
					r.must(r.node.Stop(r.task))
				case 1:
					r.node.Kill()
				default:
					r.node.PowerOff()
				}
				r.wantSound()
				harm := r.damage()
				found := r.check()
				defer func() {
					if t.Failed() {
						t.Logf("%s: %+v", harm, found)
					}
				}()
				if seed%2 == 0 {
					r.interruptSalvage()
				}
				r.salvageAndStart()
				// What only the journal or the segment's own file could tell of is beyond any check.
				if seed%3 == 2 && strings.HasPrefix(harm, "journal") || len(found.Damages) == 0 && strings.HasPrefix(harm, "metadata") {
					return
				}
				for _, d := range found.Damages {
					for _, run := range d.LostOffsets {
						for offset := run.First; offset <= run.Last; offset++ {
							delete(want, fmt.Sprint(d.Topic, "/", offset))
						}
					}
				}
				if got := r.values(); !maps.Equal(got, want) {
					t.Errorf("%d records are left, want %d", len(got), len(want))
				}
				if next := r.write("plain", batch.Anonymous, 1); next != end {
					t.Errorf("the next offset is %d, want %d", next, end)
				}
				r.must(r.node.Stop(r.task))
				r.wantSound()
			})
		})
	}
}

func (r *rig) interruptSalvage() {
	countdown := r.random.IntN(40)
	_, _ = salvage.Run(r.task, faultfs.Wrap(r.disk(), func(kind faultfs.Kind, _ string) error {
		if kind.Mutates() {
			countdown--
		}
		if countdown < 0 && kind != faultfs.Sync && kind != faultfs.SyncDir {
			return faultfs.ErrIO
		}
		return nil
	}), false)
}

func TestOneBadBatchCostsOnlyItsOffsetsAndIsSetAside(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		for range 3 {
			r.write("plain", batch.Anonymous, 2)
		}
		r.must(r.node.Stop(r.task))
		name := r.find("topics/plain")[1]
		sound := []byte(r.files()[name])
		_, rest, err := batch.Split(sound)
		r.must(err)
		second, _, err := batch.Split(rest)
		r.must(err)
		at := len(sound) - len(rest)
		second[70] ^= 1
		r.edit(name, func([]byte) []byte { return sound })

		d := r.salvageAndStart().Damages
		if len(d) != 1 || !strings.HasSuffix(d[0].File, name) || d[0].Byte != int64(at) || d[0].Bytes != second.Size() || fmt.Sprint(d[0].LostOffsets) != "[{2 3}]" {
			t.Errorf("damages: %+v", d)
		}
		if aside := r.files()[fmt.Sprint("salvaged/1/", name, ".at-", at)]; aside != string(second) || len(r.values()) != 4 {
			t.Errorf("%d bytes are set aside, and %d records left", len(aside), len(r.values()))
		}
	})
}

func TestALostAbortMarkerIsMadeAgain(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.writeAborted(7)
		r.must(r.node.Stop(r.task))
		r.edit(r.find("topics/plain")[0], func(data []byte) []byte { return data[:len(data)-1] })
		r.salvageAndStart()
		var markers []batch.Marker
		r.must(r.log("plain").Scan(r.task, 1, func(b batch.Batch) error {
			m, err := b.Marker()
			markers = append(markers, m)
			return err
		}))
		aborted, err := r.log("plain").AbortedIn(0, 2)
		if r.must(err); !slices.Equal(markers, []batch.Marker{{ProducerID: 7}}) || seglog.NewAbortedSet(aborted).Find(7, 0) == nil {
			t.Errorf("markers %+v, aborted %+v", markers, aborted)
		}
	})
}

func TestTopicsArePutBackIntoLostMetadata(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.must(r.node.Start(r.task))
		r.fill()
		want, epoch := r.values(), r.log("plain").LeaderEpoch()
		r.must(r.node.Stop(r.task))
		r.must(r.disk().RemoveAll(datadir.Metadata))
		r.salvageAndStart()
		if p := r.log("plain"); !maps.Equal(r.values(), want) || p.LeaderEpoch() <= epoch || p.Config().Retention.Millis != -1 {
			t.Errorf("%d of %d records, epoch %d after %d, %+v", len(r.values()), len(want), p.LeaderEpoch(), epoch, p.Config().Retention)
		}
	})
}

func TestABatchInsideARecordIsNotTakenForTheNext(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		inner := batch.Build(batch.Anonymous, batch.None, batch.Record{Value: []byte("forged")})
		inner.Stamp(1, 0)
		_, err := r.log("plain").Produce(r.task.Now(), batch.Build(batch.Anonymous, batch.None, batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: []byte("outer"), Value: inner}), partition.Guard{})
		r.must(err)
		r.write("plain", batch.Anonymous, 1)
		want := r.values()["plain/1"]
		r.must(r.node.Stop(r.task))
		r.edit(r.find(".log")[1], func(data []byte) []byte { return bytes.Replace(data, []byte("outer"), []byte("OUTER"), 1) })
		if r.salvageAndStart(); len(r.values()) != 1 || r.values()["plain/1"] != want {
			t.Errorf("left: %v", r.values())
		}
	})
}

func TestANodeOfAClusterIsCheckedButNotSalvaged(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.fill()
		r.must(r.node.Stop(r.task))
		r.must(sys.ReplaceFile(r.task, r.disk(), datadir.NodeFile, nil))
		r.must(r.disk().RemoveAll(r.find("00.log")[0]))
		report, err := salvage.Check(r.task, r.disk())
		if r.must(err); len(report.Damages) == 0 {
			t.Error("the check found nothing")
		}
		if _, err := salvage.Run(r.task, r.disk(), false); !errors.Is(err, salvage.ErrClusterNode) {
			t.Errorf("the salvage gave %v", err)
		}
	})
}
