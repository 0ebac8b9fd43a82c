package broker_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// backUp copies a node's files as they are at this moment.
func (r *clusterRig) backUp(id int32) *simhost.Disk {
	var names []string
	contents := map[string]string{}
	r.machine(id).Disk.Files().Walk(func(name string, content []byte) {
		names = append(names, name)
		contents[name] = string(content)
	})
	backup := r.world.NewDisk()
	r.ok(backup.Files().MkdirAll(datadir.Topics)) // which may be empty
	for _, name := range names {
		r.ok(backup.Files().MkdirAll(path.Dir(name)))
		r.ok(sys.ReplaceFile(r.task, backup.Files(), name, []byte(contents[name])))
		r.ok(sys.SyncDirs(r.task, backup.Files(), path.Dir(name)))
	}
	return backup
}

func TestOneNodeThatIsRestoredFromABackupIsRefused(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a")
		r.awaitHeld(3, "[0,1)=a")
		snapshot := r.backUp(3)
		r.write(0, "b")
		r.ok(r.task.Sleep(2500 * time.Millisecond))
		r.ok(r.cluster.Stop(r.task)) // the others remember across a restart

		restored := r.machine(3)
		restored.Disk = snapshot
		first := r.machine(1).Launch()
		r.ok(r.machine(2).Start(r.task))
		r.ok(first(r.task))
		for range 3 {
			if err := restored.Start(r.task); err == nil || !strings.Contains(err.Error(), "is an older copy") {
				t.Fatalf("the start gave %v", err)
			}
		}
		restored.LoseDisk()
		r.ok(restored.Start(r.task))
		r.awaitHeld(3, "[0,2)=ab")
	})
}

func TestABackupThatLacksOneWriteIsRefusedMomentsLater(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.ok(r.task.Sleep(10 * time.Second))
		restored, snapshot := r.machine(3), r.backUp(3)
		r.write(0, "a")
		r.ok(r.task.Sleep(200 * time.Millisecond))
		restored.Kill()
		restored.Disk = snapshot
		if err := restored.Start(r.task); err == nil || !strings.Contains(err.Error(), "is an older copy") {
			t.Fatalf("the start gave %v", err)
		}
	})
}

func TestAnIdleNodeKeepsItsGeneration(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		later := func() string {
			r.ok(r.task.Sleep(20 * time.Second))
			text, err := sys.ReadFile(r.machine(1).Disk.Files(), datadir.GenerationsFile)
			r.ok(err)
			return string(text)
		}
		if first, second := later(), later(); first != second {
			t.Errorf("the generations went from %s to %s", first, second)
		}
	})
}

func TestAllNodesCanBeRestoredTogether(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a")
		r.awaitHeld(3, "[0,1)=a")
		r.ok(r.cluster.Stop(r.task))
		backups := []*simhost.Disk{r.backUp(1), r.backUp(2), r.backUp(3)}
		r.ok(r.cluster.Start(r.task))
		r.ok(r.task.Sleep(130 * time.Second))
		r.ok(r.cluster.Stop(r.task))
		for i, backup := range backups {
			r.cluster.Nodes[i].Disk = backup
		}
		r.ok(r.cluster.Start(r.task))
		r.awaitHeld(3, "[0,1)=a")
	})
}
