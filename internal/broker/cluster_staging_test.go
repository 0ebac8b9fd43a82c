package broker_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/salvage"
)

const stagedBytes = 200 << 10

func (r *clusterRig) writeStaged(count int) {
	for range count {
		wantCode(r.T, "a large write", r.produce(r.sizedWrite("t", stagedBytes)).ErrorCode, nil)
	}
}

func TestALargeBatchStaysOutOfTheJournal(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		const count = 10
		r.writeStaged(count)
		for _, n := range r.cluster.Nodes {
			r.awaitHeld(n.ID, "[0,10)="+strings.Repeat("x", count))
			files, err := n.Disk.Files().List(journal.Dir)
			r.ok(err)
			var journaled int64
			for _, file := range files {
				journaled += file.Size
			}
			if journaled > stagedBytes {
				t.Errorf("the journal of node %d has %d bytes", n.ID, journaled)
			}
		}
	})
}

func TestAStagedBatchThatIsDamagedBeforeItsCommitIsKnownIsCopiedAgain(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.writeStaged(1)
		r.awaitHeld(3, "[0,1)=x")
		r.machine(3).Kill()
		disk := r.machine(3).Disk.Files()
		dir := datadir.PartitionDir("t", datadir.PartitionID{Topic: r.node.Broker.TopicID("t")})
		r.ok(disk.FlipBit(path.Join(dir, "00000000000000000000.log"), 8*stagedBytes/2))
		r.ok(r.machine(3).Start(r.task))
		r.sleep(5 * time.Second)
		r.write(0, "a")
		r.awaitHeld(3, "[0,2)=xa")
	})
}

func TestACheckVerifiesABatchThatIsOnlyStaged(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		id := r.node.Broker.TopicID("t")
		r.write(0, "a")
		r.isolate(1)
		write := r.sizedWrite("t", stagedBytes)
		r.at(1).conn.Send(write, 9)
		r.sleep(200 * time.Millisecond)
		r.machine(1).Kill()
		disk := r.machine(1).Disk.Files()
		if report := must(salvage.Check(r.task, disk))(t); len(report.Damages) > 0 || len(report.Notes) != 1 {
			t.Fatalf("got %+v, want only a note on the tail", report)
		}

		dir := datadir.PartitionDir("t", datadir.PartitionID{Topic: id})
		r.ok(disk.FlipBit(path.Join(dir, "00000000000000000000.log"), 8*stagedBytes/2))
		if found := must(salvage.Check(r.task, disk))(t).Damages; len(found) != 1 || !strings.Contains(found[0].Cause, "a staged batch") {
			t.Errorf("got %+v, want the staged batch", found)
		}
	})
}
