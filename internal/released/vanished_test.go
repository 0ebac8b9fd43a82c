package released

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/salvage"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/sys"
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
			check(t, os.RemoveAll(filepath.Join(directory, c.removed)))

			var report salvage.Report
			check(t, server.Offline(t.Context(), directory, true, func(task *sched.Task, disk sys.FS) (err error) {
				report, err = salvage.Check(task, disk)
				return err
			}))
			if !strings.Contains(fmt.Sprint(report.Damages), c.removed) {
				t.Errorf("the check gives %+v", report.Damages)
			}

			options := newRig(t, openedAt, len(c.sample.endings)).nodes[0]
			options.DataDir, options.Logger = directory, slog.New(slog.DiscardHandler)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			started, err := server.Start(ctx, options)
			if err == nil {
				check(t, started.Close())
			}
			if !strings.Contains(fmt.Sprint(err), c.removed) || ctx.Err() != nil {
				t.Errorf("the start gives %v", err)
			}
		})
	}
}
