package broker_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/salvage"
)

func TestNoFlippedBitOfARunningLeaderReachesAReader(t *testing.T) {
	withLetters(t, damageOptions{}, func(r damageRig) {
		_, want := r.consume(0)
		// The last batch of a closed segment, and then the last of all.
		for _, last := range []struct {
			name     string
			position int64
		}{{secondSegment, 3 * letterBatchBytes}, {"00000000000000000012.log", letterBatchBytes}} {
			name := last.name
			for position := last.position; position < last.position+letterBatchBytes; position++ {
				r.ok(r.task.Sleep(3 * time.Second))
				id := r.leader()
				sound := r.flip(id, name, position)
				began := r.task.Now()
				if _, got := r.consume(0); got != want {
					t.Fatalf("with byte %d of %s flipped, a consumer got other bytes", position, name)
				}
				if took := r.task.Now().Sub(began); took > time.Second {
					t.Errorf("with byte %d of %s flipped, reading took %v of simulated time", position, name, took)
				}
				r.awaitFile(id, name, sound)
				if r.leader() == id {
					t.Fatalf("with byte %d of %s flipped, node %d kept the lead", position, name, id)
				}
			}
		}
		for id := range int32(3) {
			if got := integrity(r.dataRig, r.machine(id+1)); !strings.HasSuffix(got, "copied 0") {
				t.Errorf("node %d has %s", id+1, got)
			}
		}
	})
}

func TestOnlyAReaderAtTheTailIsServedWithoutACheck(t *testing.T) {
	withLetters(t, damageOptions{}, func(r damageRig) {
		reads := 0
		r.machine(1).Disk.Hook = func(kind faultfs.Kind, name string) error {
			if kind == faultfs.Read && strings.HasPrefix(name, "topics/t-") {
				reads++
			}
			return nil
		}
		r.write(0, "o")
		r.wantFetch(fetchFrom(14), "0[0,15)=o")
		atOnce := reads
		r.ok(r.task.Sleep(3 * time.Second))
		r.wantFetch(fetchFrom(14), "0[0,15)=o")
		if later := reads - atOnce; atOnce != 1 || later != 2 {
			t.Errorf("a fetch read the disk %d times at once and %d times later, want once to send and once more to check", atOnce, later)
		}
	})
}

func TestDamageFromWhileALeaderWasStoppedIsMended(t *testing.T) {
	withLetters(t, damageOptions{}, func(r damageRig) {
		r.ok(r.cluster.Stop(r.task))
		sound := r.flip(1, secondSegment, keyByte)
		r.ok(r.cluster.Start(r.task))
		r.ok(r.task.Sleep(3 * time.Second))
		if r.leader() != 1 {
			r.ok(r.machine(r.leader()).Stop(r.task)) // which hands over to node 1
			r.ok(r.cluster.Start(r.task))
		}
		r.wantKeys(letters)
		r.awaitFile(1, secondSegment, sound)
		r.wantWhole(1, letters)
	})
}

func TestTheScrubMendsAFollowerThatNobodyReads(t *testing.T) {
	indexed := map[string]string{"index.interval.bytes": "1"}
	for name, c := range map[string]struct {
		harm func(r damageRig)
		want string
	}{
		"a record":     {func(r damageRig) { r.flip(3, secondSegment, keyByte) }, patchedOnce},
		"two segments": {func(r damageRig) { r.flip(3, secondSegment, 9); r.flip(3, thirdSegment, 7) }, "damaged 0, patched 2, copied 0"},
		"an index":     {func(r damageRig) { r.flip(3, "*04.index", 30); r.flip(3, "*04.index", 60) }, patchedOnce},
		"a checkpoint": {func(r damageRig) { r.flip(3, "checkpoint", 40) }, untouched},
		"the metadata": {func(r damageRig) { r.flipIn(3, "metadata/", "*.log", keyByte) }, ""},
		"a short file": {func(r damageRig) {
			name, _ := r.file(3, "topics/t-", secondSegment)
			file := must(r.machine(3).Disk.Files().Open(name))(r.T)
			r.ok(file.Truncate(100))
			r.ok(file.Close())
		}, patchedOnce},
		"a file that cannot be read or written": {func(r damageRig) {
			bad, _ := r.file(3, "topics/t-", secondSegment)
			r.machine(3).Disk.Hook = func(kind faultfs.Kind, name string) error {
				if name == bad && (kind == faultfs.Read || kind == faultfs.Write) {
					return faultfs.ErrIO
				}
				return nil
			}
		}, copiedOnce},
	} {
		t.Run(name, func(t *testing.T) {
			withLetters(t, damageOptions{settings: scrubOften, topic: indexed}, func(r damageRig) {
				r.ok(r.machine(3).Broker.Replicas("t")[0].Checkpoint(r.task, r.task.Now()))
				c.harm(r)
				r.ok(r.task.Sleep(8 * time.Second))
				if c.want != "" {
					r.awaitIntegrity(3, c.want)
				}
				r.await("1@0 [1 2 3] in sync [1 2 3]")
				r.wantWhole(3, letters)
				r.ok(r.machine(3).Stop(r.task))
				if report := must(salvage.Check(r.task, r.machine(3).Disk.Files()))(t); len(report.Damages) > 0 {
					t.Errorf("a check finds %+v", report.Damages)
				}
			})
		})
	}
}

var compactedAtOnce = map[string]string{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"}

// compact overwrites b and c, and waits until every replica has dropped their first records.
func (r damageRig) compact() (keys string) {
	r.write(0, "b", "c", "o", "p")
	const kept = "adefghijklmnbcop"
	for _, id := range r.partitions("t")[0].Replicas {
		r.awaitHeld(id, "[0,18)="+kept)
	}
	r.ok(r.task.Sleep(3 * time.Second))
	return kept
}

func TestACompactedSegmentIsMendedByACopy(t *testing.T) {
	for name, position := range map[string]int64{"a record": keyByte, "an offset that leaps": letterBatchBytes + 6} {
		t.Run(name, func(t *testing.T) {
			withLetters(t, damageOptions{topic: compactedAtOnce}, func(r damageRig) {
				keys := r.compact()
				r.flip(1, "*00.?.log", position)
				r.wantKeys(keys)
				r.awaitIntegrity(1, copiedOnce)
				r.wantWhole(1, keys)
			})
		})
	}
}

func TestADamagedIndexOfAbortedTransactionsIsMendedByACopy(t *testing.T) {
	withLetters(t, damageOptions{}, func(r damageRig) {
		log := r.machine(1).Broker.Partitions("t")[0]
		writer := batch.Producer{ID: 7, Transactional: true}
		guard, _ := log.Guard(r.task.Now(), writer, false)
		must(log.Append(r.task.Now(), batch.Build(writer, batch.None, batch.Record{Key: []byte("x")}), guard))(t)
		must(log.AppendMarker(r.task.Now(), batch.Marker{ProducerID: writer.ID}))(t)
		r.write(0, "o")
		r.ok(log.Checkpoint(r.task, r.task.Now()))
		r.flip(1, "*.txnindex", 20)
		r.consume(1)
		r.awaitIntegrity(1, copiedOnce)
		if aborted := must(r.machine(1).Broker.Replicas("t")[0].AbortedIn(0, 17))(t); len(aborted) != 1 || aborted[0].ProducerID != writer.ID {
			t.Errorf("node 1 knows of the aborted transactions %+v", aborted)
		}
	})
}

func TestACoordinatorThatCannotLoadPassesItsGroupsOn(t *testing.T) {
	withLetters(t, damageOptions{}, func(r damageRig) {
		commit := client.Offset{Partition: client.Partition{Topic: "t"}, Offset: 5}
		r.ok(r.admin.Commit(r.task, "g", commit))
		r.ok(r.task.Sleep(time.Second))
		replicas := r.partitions("__consumer_offsets")[0].Replicas
		r.flipIn(replicas[1], "topics/__consumer_offsets", "*.log", keyByte)
		r.machine(replicas[0]).Kill()
		if commits := must(r.admin.Commits(r.task, "g"))(t); len(commits) != 1 || commits[0].Offset != commit.Offset {
			t.Errorf("the commits are %v", commits)
		}
		r.awaitIntegrity(replicas[1], patchedOnce)
	})
}

func TestReplicasThatAreDamagedInDifferentPlacesMendEachOther(t *testing.T) {
	withLetters(t, damageOptions{settings: scrubOften}, func(r damageRig) {
		r.machine(3).Kill()
		sound := r.flip(1, secondSegment, letterBatchBytes+keyByte)
		r.flip(2, secondSegment, 2*letterBatchBytes+9)
		r.wantKeys(letters)
		r.awaitFile(1, secondSegment, sound)
		r.awaitFile(2, secondSegment, sound)
	})
}

func TestWithoutASoundReplicaTheLeaderServesWhatItCanUntilOneReturns(t *testing.T) {
	withLetters(t, damageOptions{settings: scrubOften}, func(r damageRig) {
		r.machine(3).Kill()
		for id := range int32(2) {
			r.flip(id+1, secondSegment, letterBatchBytes+keyByte)
		}
		r.ok(r.task.Sleep(time.Minute))
		r.awaitIntegrity(1, stillDamaged)
		r.awaitIntegrity(2, stillDamaged)
		r.leader()
		before := r.describe("t")
		r.wantFetch(fetchFrom(4), "0[0,14)=e")
		r.wantFetch(fetchFrom(5), fmt.Sprint("0!", kerr.KafkaStorageError.Code))
		r.wantFetch(fetchFrom(6), "0[0,14)=gh")
		r.write(0, "o")
		r.ok(r.task.Sleep(time.Minute))
		if after := r.describe("t"); after != before {
			t.Errorf("the damaged replicas pass the lead around: %s, and then %s", before, after)
		}
		if warnings := strings.Count(r.logged.String(), "cannot be mended yet"); warnings != 2 {
			t.Errorf("the two nodes warned %d times", warnings)
		}
		r.ok(r.machine(3).Start(r.task))
		began := r.task.Now()
		r.wantKeys(letters + "o")
		r.awaitIntegrity(1, patchedOnce)
		r.awaitIntegrity(2, patchedOnce)
		if took := r.task.Now().Sub(began); took > 2*time.Second {
			t.Errorf("the mends waited for %v of simulated time", took)
		}
	})
}

func TestAnOnlyReplicaStaysDamagedUntilItsSegmentIsDeleted(t *testing.T) {
	withLetters(t, damageOptions{replicas: []int32{1}}, func(r damageRig) {
		r.flip(1, secondSegment, keyByte)
		r.wantFetch(fetchFrom(4), fmt.Sprint("0!", kerr.KafkaStorageError.Code))
		r.ok(r.task.Sleep(10 * time.Second))
		r.awaitIntegrity(1, stillDamaged)
		r.write(0, "o")
		r.deleteBefore(0, 8)
		r.awaitIntegrity(1, untouched)
	})
}

func TestANewReplicaCatchesUpThoughItsLeaderIsDamaged(t *testing.T) {
	for name, compacted := range map[string]bool{"batch by batch": false, "by a whole copy": true} {
		t.Run(name, func(t *testing.T) {
			options, keys, pattern, want := damageOptions{replicas: []int32{1, 2}}, letters, secondSegment, patchedOnce
			if compacted {
				options.topic = compactedAtOnce
			}
			withLetters(t, options, func(r damageRig) {
				if compacted {
					keys, pattern, want = r.compact(), "*04.?.log", copiedOnce
				}
				r.flip(1, pattern, keyByte)
				r.ok(r.admin.Reassign(r.task, client.Partition{Topic: "t"}, []int32{1, 2, 3}))
				r.awaitIntegrity(1, want)
				r.await("2@1 [1 2 3] in sync [1 2 3]")
				r.wantWhole(3, keys)
			})
		})
	}
}

func TestDamageAtAStartCostsOnlyThatReplica(t *testing.T) {
	for name, harm := range map[string]func(r damageRig){
		"a flipped bit": func(r damageRig) { r.crashAndFlip(1, secondSegment) },
		"a checkpoint": func(r damageRig) {
			r.ok(r.machine(1).Stop(r.task))
			r.flip(1, "checkpoint", 40)
		},
		"a directory that has vanished": func(r damageRig) {
			r.ok(r.machine(1).Stop(r.task))
			name, _ := r.file(1, "topics/t-", secondSegment)
			r.ok(r.machine(1).Disk.Files().RemoveAll(path.Dir(name)))
		},
		"one that has vanished with its entry in the inventory": func(r damageRig) {
			r.ok(r.machine(1).Stop(r.task))
			name, _ := r.file(1, "topics/t-", secondSegment)
			r.ok(r.machine(1).Disk.Files().RemoveAll(path.Dir(name)))
			r.ok(r.machine(1).Disk.Files().RemoveAll(datadir.InventoryFile(path.Dir(name))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withLetters(t, damageOptions{}, func(r damageRig) {
				harm(r)
				r.at(2).await("2@1 [1 2 3] in sync [2 3]")
				r.write(0, "o")
				r.ok(r.machine(1).Start(r.task))
				r.awaitIntegrity(1, copiedOnce)
				r.await("2@1 [1 2 3] in sync [1 2 3]")
				r.wantWhole(1, letters+"o")
			})
		})
	}
}

func TestAReplicaThatWaitsForItsCopyVotesAndKeepsItsFiles(t *testing.T) {
	withLetters(t, damageOptions{}, func(r damageRig) {
		r.crashAndFlip(1, secondSegment)
		_, damaged := r.file(1, "topics/t-", secondSegment)
		r.machine(3).Kill()
		r.machine(1).Disk.Hook = func(kind faultfs.Kind, name string) error {
			if kind == faultfs.Write && strings.Contains(name, "/copy-") {
				return faultfs.ErrNoSpace
			}
			return nil
		}
		r.ok(r.machine(1).Start(r.task))
		r.at(2).await("2@1 [1 2 3] in sync [2]")
		r.write(0, "o") // which needs node 1
		r.ok(r.task.Sleep(time.Minute))
		r.awaitIntegrity(1, stillDamaged)
		r.awaitFile(1, secondSegment, damaged)

		// Of the two that are up, only node 1 has "o". It must not lead, nor let node 3.
		r.machine(2).Kill()
		r.ok(r.machine(3).Start(r.task))
		r.ok(r.task.Sleep(10 * time.Second))
		r.at(3).await("-1@-1 [1 2 3] in sync []")
		r.machine(1).Disk.Hook = nil
		r.awaitIntegrity(1, copiedOnce) // node 3's copy, and the rest from its own journal
		r.wantKeys(letters + "o")
	})
}

func TestACopyThatLacksAppliedRecordsIsNotTaken(t *testing.T) {
	withLetters(t, damageOptions{}, func(r damageRig) {
		r.machine(3).Kill()
		r.write(0, "o", "p")
		r.ok(r.machine(1).Stop(r.task))
		r.flip(1, "checkpoint", 40)
		r.machine(2).Kill()
		awaits := []func(*sched.Task) error{r.machine(1).Launch(), r.machine(3).Launch()}
		for _, await := range awaits {
			r.ok(await(r.task))
		}
		r.ok(r.task.Sleep(time.Minute))
		r.awaitIntegrity(1, stillDamaged)
		r.ok(r.machine(2).Start(r.task))
		r.awaitIntegrity(1, copiedOnce)
		r.wantWhole(1, letters+"op")
	})
}

func TestACopyWaitsForRoomBesideTheDamagedLog(t *testing.T) {
	withLetters(t, damageOptions{}, func(r damageRig) {
		r.crashAndFlip(3, secondSegment)
		const capacity = 16 << 20
		r.machine(3).Disk.Files().SetCapacity(capacity)
		makeRoom := r.machine(3).Disk.Files().Fill(datadir.MarginBytes(capacity))
		r.ok(r.machine(3).Start(r.task))
		r.ok(r.task.Sleep(10 * time.Second))
		if got := integrity(r.dataRig, r.machine(3)); got != stillDamaged || !strings.Contains(r.logged.String(), "cannot be mended yet") {
			t.Errorf("node 3 has %s", got)
		}
		makeRoom()
		r.awaitIntegrity(3, copiedOnce)
	})
}

func TestAMoveDoesNotLeaveOnlyADamagedReplica(t *testing.T) {
	withLetters(t, damageOptions{settings: scrubOften}, func(r damageRig) {
		r.flip(3, secondSegment, keyByte)
		r.machine(3).Disk.Hook = func(kind faultfs.Kind, name string) error {
			if kind == faultfs.Write && strings.HasPrefix(name, "topics/t-") {
				return faultfs.ErrIO
			}
			return nil
		}
		r.awaitIntegrity(3, stillDamaged)
		r.ok(r.admin.Reassign(r.task, client.Partition{Topic: "t"}, []int32{3}))
		r.ok(r.task.Sleep(10 * time.Second))
		r.machine(3).Disk.Hook = nil
		r.awaitHeld(1, "none")
		r.wantKeys(letters)
	})
}

func TestAMendSurvivesAPowerCutAtAnyWrite(t *testing.T) {
	step := 1
	if testing.Short() {
		step = 7
	}
	for _, method := range []string{"in place", "by a copy", "at a start"} {
		t.Run(method, func(t *testing.T) {
			options := damageOptions{settings: scrubOften}
			if method == "by a copy" {
				options.topic = compactedAtOnce
			}
			for cut, wasCut := 1, true; wasCut && !t.Failed(); cut += step {
				options.seed = uint64(cut)
				withLetters(t, options, func(r damageRig) {
					keys, victim := letters, r.machine(3)
					switch method {
					case "in place":
						r.flip(3, secondSegment, keyByte)
					case "by a copy":
						keys = r.compact()
						r.flip(3, "*04.?.log", keyByte)
					default:
						r.crashAndFlip(3, secondSegment)
					}
					writes := 0
					victim.Disk.Hook = func(kind faultfs.Kind, name string) error {
						if kind.Mutates() && strings.HasPrefix(name, "topics/t-") {
							writes++
							if writes == cut {
								victim.Disk.LosePowerAt(1)
							}
						}
						return nil
					}
					if victim.Broker == nil {
						victim.Launch()
					}
					r.ok(r.task.Sleep(6 * time.Second))
					wasCut = writes >= cut
					victim.Disk.Hook = nil
					victim.Disk.LosePowerAt(0)
					victim.PowerOff()
					r.ok(victim.Start(r.task))
					r.ok(r.task.Sleep(7 * time.Second))
					r.wantWhole(3, keys)
				})
			}
		})
	}
}

func TestANodeOfAClusterThatCannotStartIsToldToRejoin(t *testing.T) {
	for name, harm := range map[string]func(r damageRig){
		"the metadata": func(r damageRig) { r.flipIn(1, "metadata/", "*.log", keyByte) },
		"the format":   func(r damageRig) { r.ok(r.machine(1).Disk.Files().FlipBit(datadir.FormatFile, 6)) },
		"the journal":  func(r damageRig) { r.ok(r.machine(1).Disk.Files().RemoveAll("journal")) },
		"all topics":   func(r damageRig) { r.ok(r.machine(1).Disk.Files().RemoveAll(datadir.Topics)) },
	} {
		t.Run(name, func(t *testing.T) {
			withLetters(t, damageOptions{}, func(r damageRig) {
				r.ok(r.machine(1).Stop(r.task))
				harm(r)
				refusal := fmt.Sprint(r.machine(1).Start(r.task))
				isWrong := slices.ContainsFunc([]string{"backup", "salvage"}, func(word string) bool { return strings.Contains(refusal, word) })
				if isWrong || strings.Count(refusal, "empty the data directory") != 1 {
					t.Errorf("the start gave %s", refusal)
				}
			})
		})
	}
}
