// Package salvage checks a data directory that no broker has open, and makes a damaged
// one sound again at the least loss.
package salvage

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

const maxOpenFiles = 16

// ErrClusterNode refuses to salvage a replica, which must not differ from the others.
var ErrClusterNode = errors.New("this directory belongs to a node of a cluster, whose replicas must stay alike; empty it and start the node, which then copies its partitions from the others")

// inspection is one reading of a whole directory.
type inspection struct {
	Report
	disk          sys.FS
	store         *seglog.Store
	inCluster     bool
	node          datadir.Node
	topicsMissing bool

	spares         map[datadir.PartitionID][]batch.Batch // from the journal
	needs          replica.Needs
	reached        map[string]int64           // by directory: what a replica's Raft log rests on
	staged         map[string][]seglog.Staged // by directory
	journalDamaged bool
	repairs        []*seglog.Examination
	metadata       metadata
	// The highest that any batch carries.
	leaderEpoch int32
	producerID  int64
}

// Check reads every byte of a data directory, and changes nothing.
func Check(t *sched.Task, disk sys.FS) (Report, error) {
	in, err := inspect(t, disk, false)
	if err != nil {
		return Report{}, err
	}
	return in.Report, nil
}

// Run salvages a data directory, or with dryRun only says what it would do. Nothing is deleted.
// One that was interrupted is finished by the next.
func Run(t *sched.Task, disk sys.FS, dryRun bool) (Report, error) {
	in, err := inspect(t, disk, true)
	if err != nil {
		return Report{}, err
	}
	if !dryRun && len(in.Damages) > 0 {
		defer in.store.Close()
		err = in.repair(t)
		if err != nil {
			err = fmt.Errorf("the salvage is unfinished: %w; run it again once that is put right", err)
		}
	}
	return in.Report, err
}

func inspect(t *sched.Task, disk sys.FS, toSalvage bool) (*inspection, error) {
	if err := datadir.Check(disk); err != nil {
		return nil, err
	}
	top, err := disk.List(".")
	if err != nil {
		return nil, err
	}
	if !datadir.Holds(top, datadir.FormatFile) {
		return nil, fmt.Errorf("%s holds no data of Weir's; give the directory that `weir serve` uses", disk.Display("."))
	}
	in := &inspection{
		Report: Report{Damages: []Damage{}, Notes: []string{}},
		disk:   disk, store: seglog.NewStore(t.Scope().Host(), disk, slog.New(slog.DiscardHandler), maxOpenFiles),
		spares: map[datadir.PartitionID][]batch.Batch{}, needs: replica.Needs{}, reached: map[string]int64{}, staged: map[string][]seglog.Staged{},
	}
	defer in.store.Close()
	if err := in.readJournal(); err != nil {
		return nil, err
	}
	if err := in.readMetadata(t, datadir.Holds(top, datadir.SalvagingFile)); err != nil {
		return nil, err
	}
	in.readNode()
	if in.inCluster && toSalvage {
		return nil, ErrClusterNode
	}
	if _, err := in.readLog(t, datadir.Audit, Damage{Kind: Records}, nil, nil); err != nil {
		return nil, err
	}
	if err := in.readPartitions(t); err != nil {
		return nil, err
	}
	if in.inCluster {
		in.InCluster = true
		for i := range in.Damages {
			in.Damages[i].Remedy = "none, for a node of a cluster; empty its directory, and it copies its partitions from the others"
			if damage := in.Damages[i]; damage.Partition != nil {
				in.Damages[i].Remedy = "none, for a node of a cluster; start it, and it mends the partition from another replica when it meets the damage"
			}
		}
	}
	return in, nil
}

// readNode must follow readMetadata.
func (in *inspection) readNode() {
	node, found, err := datadir.ReadNode(in.disk)
	if !found && in.metadata.state.Image().IsCluster() {
		err = errors.New("the file is missing, and the metadata is a cluster's")
	}
	if err != nil {
		in.add(Damage{Kind: Metadata, File: in.disk.Display(datadir.NodeFile), Cause: err.Error()}, nil, nil)
	}
	in.node = node
	in.inCluster = found || err != nil
}

func (in *inspection) readJournal() error {
	damages, err := journal.Examine(in.disk, func(key journal.Key, payload []byte) {
		in.needs.Follow(key, payload)
		if b, _, err := batch.Split(payload); key.Kind == journal.KindBatches && err == nil {
			id := datadir.PartitionID{Topic: key.Topic, Index: key.Index}
			in.spares[id] = append(in.spares[id], b)
		}
	})
	for _, d := range damages {
		in.add(Damage{
			Kind: Journal, File: in.disk.Display(d.Path), Byte: d.Position, Bytes: d.Bytes, Cause: d.Cause,
			Remedy: "the journal's sound records go into the segments, and it is set aside; after a power cut, the last writes of a partition may have been only in these bytes, and cannot be named",
		}, nil, nil)
	}
	in.journalDamaged = len(damages) > 0
	return err
}

func (in *inspection) readPartitions(t *sched.Task) error {
	entries, err := in.disk.List(datadir.Topics)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	in.topicsMissing = err != nil && in.metadata.state.Image().HasTopics()
	if in.topicsMissing {
		in.add(Damage{Kind: Records, File: in.disk.Display(datadir.Topics), Cause: "the directory is missing, and with it the records of every topic", Remedy: "it is made again"}, nil, nil)
	}
	inventoried, err := datadir.InventoriedPartitions(in.disk)
	if err != nil {
		return err
	}
	dirs := map[string]bool{}
	for _, dir := range in.findNeededReplicas() {
		dirs[dir] = true
	}
	for _, dir := range inventoried {
		if in.keeps(dir) {
			dirs[dir] = true
		}
	}
	for _, entry := range entries {
		if entry.IsDir {
			dirs[path.Join(datadir.Topics, entry.Name)] = true
		}
	}
	for id := range in.spares { // unordered: it fills a set
		if topic := in.metadata.state.Image().TopicByID(id.Topic); topic != nil {
			dirs[datadir.PartitionDir(topic.Name, id)] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		topic, id, ok := datadir.ParsePartitionDir(dir)
		if !ok || !in.inCluster && !in.claim(dir, topic, id) {
			in.Notes = append(in.Notes, in.disk.Display(dir)+" belongs to no topic, and was not read")
			continue
		}
		if _, err := in.readLog(t, dir, Damage{Kind: Records, Topic: topic, Partition: &id.Index}, in.spares[id], nil); err != nil {
			return err
		}
	}
	in.judgeMetadata()
	return nil
}

// findNeededReplicas returns the directories of the replicas whose Raft logs rest on segments, and notes how far.
func (in *inspection) findNeededReplicas() (dirs []string) {
	image := in.metadata.state.Image()
	for topic := range image.Topics() {
		for index, placement := range topic.Placements {
			own, kept := placement.On(in.node.Node)
			id := datadir.PartitionID{Topic: topic.ID, Index: int32(index)}
			key, raftID := replica.Key{Topic: id.Topic, Index: id.Index}, replica.NewID(own.Node, image.SerialOf(own))
			end, staged := in.needs.End(key, raftID), in.needs.Staged(key, raftID)
			if kept && (end > 0 || len(staged) > 0) {
				dir := datadir.ReplicaDir(datadir.PartitionDir(topic.Name, id), own.Serial, placement.Born)
				in.reached[dir] = end
				in.staged[dir] = staged
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// keeps tells whether a start would open a partition's directory. The entry of one that was removed can outlast a power cut.
func (in *inspection) keeps(dir string) bool {
	_, id, _ := datadir.ParsePartitionDir(dir)
	topic := in.metadata.state.Image().TopicByID(id.Topic)
	if topic == nil || id.Index >= topic.Partitions {
		return in.metadata.incomplete
	}
	if len(topic.Placements) == 0 {
		return true
	}
	placement := topic.Placements[id.Index]
	own, kept := placement.On(in.node.Node)
	return kept && dir == datadir.ReplicaDir(datadir.PartitionDir(topic.Name, id), own.Serial, placement.Born)
}

// lastRunStart is where the last batches without a gap between them begin. A batch enters the journal
// only if those before it are there too or durable in the log, so the log had reached that offset.
func lastRunStart(spares []batch.Batch) int64 {
	first := len(spares) - 1
	for first > 0 && spares[first-1].NextOffset() == spares[first].BaseOffset() {
		first--
	}
	return spares[first].BaseOffset()
}

// readLog reports damage in the image of template, and tells whether offsets are lost.
func (in *inspection) readLog(t *sched.Task, dir string, template Damage, spares []batch.Batch, visit func(batch.Batch) error) (lost bool, err error) {
	evidence := seglog.Evidence{Reached: in.reached[dir], Spares: spares, Staged: in.staged[dir], OpenTransactions: partition.OpenTransactions}
	if len(spares) > 0 && in.journalDamaged {
		evidence.Reached = spares[len(spares)-1].NextOffset() // no start will replay them
	} else if len(spares) > 0 {
		evidence.Reached = lastRunStart(spares)
	}
	e, err := seglog.Examine(t, in.store, dir, evidence, func(b batch.Batch) error {
		in.leaderEpoch, in.producerID = max(in.leaderEpoch, min(b.LeaderEpoch(), maxBelievedEpoch)), max(in.producerID, min(b.ProducerID(), maxBelievedProducerID))
		if visit == nil {
			return nil
		}
		return visit(b)
	})
	if err != nil {
		return false, fmt.Errorf("cannot read %s: %w", in.disk.Display(dir), err)
	}
	in.Logs = in.Logs + 1
	in.Batches = in.Batches + e.Batches
	in.Bytes = in.Bytes + e.Bytes
	for _, found := range e.Damages {
		d := template
		d.File = in.disk.Display(found.Path)
		d.Byte = found.Position
		d.Bytes = found.Bytes
		d.Cause = found.Cause
		d.Remedy = "the segment is written again with its sound batches"
		if found.Derived {
			d.Kind, d.Remedy = Derived, "it is made again from the segments"
		}
		in.add(d, found.Lost, found.Spared)
		lost = lost || len(found.Lost) > 0
	}
	if torn := e.TornTail; torn != nil {
		in.Notes = append(in.Notes, fmt.Sprintf("%s has a torn tail from byte %d, as a crash leaves; the next start cuts it", in.disk.Display(torn.Path), torn.Position))
	}
	if len(e.Damages) > 0 || len(spares) > 0 && in.journalDamaged {
		in.repairs = append(in.repairs, e)
	}
	return lost, nil
}

func (in *inspection) repair(t *sched.Task) error {
	earlier, err := in.disk.List(datadir.Salvaged)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	number := 1
	for datadir.Holds(earlier, strconv.Itoa(number)) {
		number++
	}
	aside := path.Join(datadir.Salvaged, strconv.Itoa(number))

	// Once its log is repaired, only this file says that the metadata has lost something.
	if in.metadata.incomplete {
		if err := sys.ReplaceFile(t, in.disk, datadir.SalvagingFile, nil); err != nil {
			return err
		}
	}
	for _, e := range in.repairs {
		if err := e.Repair(t, aside); err != nil {
			return err
		}
	}
	if in.journalDamaged {
		if err := in.setAside(t, journal.Dir, aside); err != nil {
			return err
		}
	}
	if in.topicsMissing {
		if err := errors.Join(in.disk.MkdirAll(datadir.Topics), in.disk.SyncDir(t, ".")); err != nil {
			return err
		}
	}
	if in.metadata.incomplete {
		if err := in.completeMetadata(t, aside); err != nil {
			return err
		}
		if err := errors.Join(in.disk.RemoveAll(datadir.SalvagingFile), in.disk.SyncDir(t, ".")); err != nil {
			return err
		}
	}
	if _, err := in.disk.List(aside); err == nil {
		in.SetAsideIn = in.disk.Display(aside)
	}
	return nil
}

// setAside moves a directory below aside, if it exists, and durably takes it out of the inventory.
func (in *inspection) setAside(t *sched.Task, dir, aside string) error {
	if _, err := in.disk.List(dir); !errors.Is(err, fs.ErrNotExist) {
		if err := sys.MoveAside(t, in.disk, dir, path.Join(aside, dir)); err != nil {
			return err
		}
	}
	if err := in.disk.RemoveAll(datadir.InventoryFile(dir)); err != nil {
		return err
	}
	if err := in.disk.SyncDir(t, datadir.Inventory); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
