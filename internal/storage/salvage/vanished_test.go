package salvage_test

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/salvage"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// removals lists every file and directory, and each directory's contents as DIR/*.
func (r *rig) removals() []string {
	names := map[string]bool{}
	for name := range r.files() {
		names[name] = true
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			names[dir], names[dir+"/*"] = true, true
		}
	}
	delete(names, datadir.FormatFile) // without it the directory is not Weir's
	return slices.Sorted(maps.Keys(names))
}

func (r *rig) remove(name string) {
	dir, contents := strings.CutSuffix(name, "/*")
	r.must(r.disk().RemoveAll(dir))
	if contents {
		r.must(r.disk().MkdirAll(dir))
	}
}

func TestWhateverIsRemovedCheckAndStartAgree(t *testing.T) {
	for ending, end := range map[string]func(*rig){
		"stopped":   func(r *rig) { r.must(r.node.Stop(r.task)) },
		"killed":    func(r *rig) { r.node.Kill() },
		"power cut": func(r *rig) { r.node.PowerOff() },
	} {
		// The restart gives each log a checkpoint, and the writes after it are in the journal.
		prepare := func(r *rig) (map[string]string, int64) {
			r.fill()
			r.must(r.node.Stop(r.task))
			r.must(r.node.Start(r.task))
			r.write("plain", batch.Anonymous, 2)
			values, logEnd := r.values(), r.log("plain").Bounds().End
			end(r)
			return values, logEnd
		}
		var removals []string
		withRig(t, 1, func(r *rig) {
			prepare(r)
			removals = r.removals()
		})
		for _, name := range removals {
			t.Run(ending+"/"+name, func(t *testing.T) {
				withRig(t, 1, func(r *rig) {
					want, logEnd := prepare(r)
					r.remove(name)
					damages := r.check().Damages
					refusal := r.node.Start(r.task)
					if (refusal != nil) != (len(damages) > 0) {
						t.Fatalf("the start gives %v, and the check %+v", refusal, damages)
					}
					if refusal == nil {
						got := r.values()
						if path.Ext(name) == ".start" { // deleted records may be back
							maps.DeleteFunc(got, func(place, _ string) bool { return want[place] == "" })
						}
						if !maps.Equal(got, want) {
							t.Fatalf("%d records are served, want %d", len(got), len(want))
						}
						return
					}
					r.node.Kill()
					r.salvageAndStart()
					if next := r.write("plain", batch.Anonymous, 1); next != logEnd && !strings.HasPrefix(name, "journal") {
						t.Errorf("after a salvage the next offset is %d, want %d", next, logEnd)
					}
				})
			})
		}
	}
}

func TestWithoutSyncsALogIsMissedFromItsFirstAcknowledgement(t *testing.T) {
	for name, afterTheKill := range map[string]func(*rig){
		"at once": func(*rig) {},
		"after a start on a directory without an inventory": func(r *rig) {
			r.remove(datadir.Inventory)
			r.remove(path.Join(path.Dir(r.find("topics/plain")[0]), "synced"))
			r.must(r.node.Start(r.task))
			r.node.Kill()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRigOf(t, 1, node.Options{NoFsync: true}, func(r *rig) {
				r.write("plain", batch.Anonymous, 1)
				r.node.Kill()
				afterTheKill(r)
				dir := path.Dir(r.find("topics/plain")[0])
				r.remove(dir)
				if damages := r.check().Damages; !strings.Contains(fmt.Sprint(damages), dir) {
					t.Errorf("the check gives %+v", damages)
				}
				if refusal := r.node.Start(r.task); !strings.Contains(fmt.Sprint(refusal), dir) {
					t.Errorf("the start gives %v", refusal)
				}
			})
		})
	}
}

func TestCheckAndStartAgreeOnALastBatchThatIsCutShort(t *testing.T) {
	const pastTheJournal = 10_000 // records, which make a batch that is synced in its segment
	for records, isLost := range map[int]bool{1: false, pastTheJournal: true} {
		withRigOf(t, 1, node.Options{SegmentBytes: 1 << 20}, func(r *rig) {
			r.write("plain", batch.Anonymous, records)
			r.node.Kill()
			segment := path.Join(path.Dir(r.find("topics/plain")[0]), fmt.Sprintf("%020d.log", 0))
			r.edit(segment, func(data []byte) []byte { return data[:len(data)-7] })
			damages, refusal := r.check().Damages, r.node.Start(r.task)
			if (len(damages) > 0) != isLost || (refusal != nil) != isLost {
				t.Fatalf("%d records: the start gives %v, and the check %+v", records, refusal, damages)
			}
			if isLost {
				r.node.Kill()
				r.salvageAndStart()
			}
			if next := r.write("plain", batch.Anonymous, 1); next != int64(records) {
				t.Errorf("%d records: the next offset is %d", records, next)
			}
		})
	}
}

func TestADeletedTopicIsNotMissed(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.fill()
		r.must(r.node.Stop(r.task))
		entry := r.find(datadir.Inventory + "/plain")[0]
		content := r.files()[entry]
		r.must(r.node.Start(r.task))
		r.must(r.node.Broker.Node.Controller.ChangeMetadata(r.task, func(draft *meta.Draft) error { return draft.DeleteTopic("plain") }))
		r.must(r.node.Stop(r.task))
		if left := r.find("plain"); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
		r.must(sys.ReplaceFile(r.task, r.disk(), entry, []byte(content))) // as a power cut may bring it back
		r.wantSound()
		r.must(r.node.Start(r.task))
		if left := r.find("plain"); len(left) > 0 {
			t.Errorf("left after a start: %v", left)
		}
	})
}

// outcomes says of each transactional data batch whether it is committed, aborted or open.
func (r *rig) outcomes() map[int64]string {
	p := r.log("plain")
	aborted, err := p.AbortedIn(0, p.Bounds().End)
	r.must(err)
	openFrom := map[int64]int64{}
	for _, producer := range p.Producers() {
		openFrom[producer.ID] = producer.TransactionStart
	}
	found := map[int64]string{}
	r.must(p.Scan(r.task, 0, func(b batch.Batch) error {
		switch offset := b.BaseOffset(); {
		case b.Control() || !b.Transactional():
		case seglog.NewAbortedSet(aborted).Find(b.ProducerID(), offset) != nil:
			found[offset] = "aborted"
		case openFrom[b.ProducerID()] >= 0 && openFrom[b.ProducerID()] <= offset:
			found[offset] = "open"
		default:
			found[offset] = "committed"
		}
		return nil
	}))
	return found
}

func (r *rig) writeTransactions() {
	var sequences [3]int32
	for range 40 {
		id := r.random.Int64N(int64(len(sequences)))
		if r.random.IntN(2) == 0 {
			r.write("plain", batch.Producer{ID: id, BaseSequence: sequences[id], Transactional: true}, 1)
			sequences[id]++
			continue
		}
		_, err := r.log("plain").AppendMarker(r.task.Now(), batch.Marker{ProducerID: id, Commit: r.random.IntN(3) > 0})
		r.must(err)
	}
}

func TestTransactionsKeepTheirOutcomesThroughASalvageAndALostCheckpoint(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withRig(t, seed, func(r *rig) {
				r.writeTransactions()
				r.write("plain", batch.Anonymous, 1)
				want := r.outcomes()
				r.must(r.node.Stop(r.task))
				segments := slices.DeleteFunc(r.find("topics/plain"), func(name string) bool { return path.Ext(name) != ".log" })
				r.edit(segments[r.random.IntN(len(segments))], func(data []byte) []byte {
					at := r.random.IntN(len(data))
					for i := at; i < min(at+1+r.random.IntN(400), len(data)); i++ {
						data[i] ^= 0xff
					}
					return data
				})
				_, err := salvage.Run(r.task, r.disk(), false)
				r.must(err)
				r.must(r.disk().RemoveAll(path.Join(path.Dir(segments[0]), "checkpoint")))
				r.must(r.node.Start(r.task))
				for offset, got := range r.outcomes() {
					if got != want[offset] {
						t.Errorf("offset %d is %s, and was %s", offset, got, want[offset])
					}
				}
			})
		})
	}
}
