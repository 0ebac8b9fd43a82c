package released

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/storage/salvage"
)

// The kept directories have no inventory, so this is what a first start after an upgrade can tell.
func TestCheckAndStartBothNameWhatHasVanished(t *testing.T) {
	t.Parallel()
	cluster := samples[len(samples)-1]
	for _, c := range []struct {
		sample  sample
		removed string
	}{{killed, "topics"}, {killed, "metadata"}, {cluster, "topics"}, {cluster, "journal"}, {cluster, "weir.node"}} {
		t.Run(c.sample.name+"/"+c.removed, func(t *testing.T) {
			root := t.TempDir()
			unpack(t, must(os.ReadFile(filepath.Join(formatDir(1), c.sample.name)))(t), root)
			directory := filepath.Join(root, nodeDir(0))
			expectNamedOnceRemoved(t, newRig(t, openedAt, len(c.sample.endings)).nodes[0], directory, c.removed)
		})
	}
}

func TestBeforeAnyStartTheJournalShowsThatAReplicaIsMissing(t *testing.T) {
	t.Parallel()
	root, cluster := t.TempDir(), samples[len(samples)-1]
	unpack(t, must(os.ReadFile(filepath.Join(formatDir(1), cluster.name)))(t), root)
	for i, node := range newRig(t, openedAt, len(cluster.endings)).nodes {
		directory := filepath.Join(root, nodeDir(i))
		if damages := damagesIn(t, directory); len(damages) > 0 {
			t.Fatalf("a sound node has damage: %+v", damages)
		}
		ledger := must(filepath.Glob(filepath.Join(directory, "topics", "ledger-0.*")))(t)[0]
		check(t, os.RemoveAll(ledger))
		expectMendingOnceRemoved(t, node, directory, "ledger-0")
	}
}

func TestAfterAStartEvenOneReplicaIsMissed(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it starts a cluster")
	}
	root, cluster := t.TempDir(), samples[len(samples)-1]
	unpack(t, must(os.ReadFile(filepath.Join(formatDir(1), cluster.name)))(t), root)
	r := newRig(t, openedAt, len(cluster.endings))
	for i := range r.nodes {
		r.nodes[i].DataDir = filepath.Join(root, nodeDir(i))
	}
	r.start()
	check(t, r.stop())
	for _, node := range r.nodes { // the last one's replicas are late ones, with copied logs
		if damages := damagesIn(t, node.DataDir); len(damages) > 0 {
			t.Fatalf("a stopped node has damage: %+v", damages)
		}
		ledger := must(filepath.Glob(filepath.Join(node.DataDir, "topics", "ledger-0.*")))(t)[0]
		expectMendingOnceRemoved(t, node, node.DataDir, filepath.Join("topics", filepath.Base(ledger)))
	}
}

func damagesIn(t *testing.T, directory string) []salvage.Damage {
	var report salvage.Report
	check(t, server.Offline(t.Context(), directory, true, func(task *sched.Task, disk sys.FS) (err error) {
		report, err = salvage.Check(task, disk)
		return err
	}))
	return report.Damages
}

func removeAndCheck(t *testing.T, directory, name string) {
	removed := filepath.Join(directory, name)
	check(t, os.RemoveAll(removed))
	if damages := damagesIn(t, directory); !strings.Contains(strings.ReplaceAll(fmt.Sprint(damages), directory, ""), name) {
		t.Errorf("the check gives %+v", damages)
	}
}

// logWatcher calls found once a line has both its texts.
type logWatcher struct {
	message, name string
	found         func(error)
}

var errLogged = errors.New("the log has the line")

func (w logWatcher) Write(line []byte) (int, error) {
	if strings.Contains(string(line), w.message) && strings.Contains(string(line), w.name) {
		w.found(errLogged)
	}
	return len(line), nil
}

// expectMendingOnceRemoved is for a replica, whose loss does not stop its node.
func expectMendingOnceRemoved(t *testing.T, options server.Options, directory, name string) {
	removeAndCheck(t, directory, name)
	ctx, cancel := context.WithCancelCause(t.Context())
	defer time.AfterFunc(patience, func() { cancel(context.DeadlineExceeded) }).Stop()
	options.DataDir = directory
	options.Logger = slog.New(slog.NewTextHandler(logWatcher{"a replica is damaged", "topic=ledger partition=0", cancel}, nil))
	_, err := server.Start(ctx, options) // it has no majority, and so waits
	if !errors.Is(context.Cause(ctx), errLogged) {
		t.Errorf("the start gives %v, and does not name the replica", err)
	}
}

func expectNamedOnceRemoved(t *testing.T, options server.Options, directory, name string) {
	removeAndCheck(t, directory, name)
	options.DataDir, options.Logger = directory, slog.New(slog.DiscardHandler)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	started, err := server.Start(ctx, options)
	if err == nil {
		check(t, started.Close())
	}
	if !strings.Contains(fmt.Sprint(err), name) || ctx.Err() != nil {
		t.Errorf("the start gives %v", err)
	}
}
