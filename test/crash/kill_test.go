package crash

import (
	"errors"
	"flag"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

var kills = flag.Int("kills", 12, "how often to kill the broker in each mode")

// burst is what each partition is sent between two restarts: about 100 batches.
const burst = 2000

func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	forEachSyncMode(t, func(t *testing.T, server *weirproc.Server) {
		restartUnderLoad(t, server, *kills, server.Restart)
	})
}

func TestStopUnderLoad(t *testing.T) {
	t.Parallel()
	forEachSyncMode(t, func(t *testing.T, server *weirproc.Server) {
		restartUnderLoad(t, server, 3, func() {
			server.Stop()
			server.Restart()
			if log := server.Log(); strings.Contains(log, tornTailWarning) {
				t.Errorf("a clean stop left a torn tail:\n%s", log)
			}
		})
	})
}

func forEachSyncMode(t *testing.T, test func(*testing.T, *weirproc.Server)) {
	t.Helper()
	for _, mode := range []string{"always", "never"} {
		t.Run("fsync "+mode, func(t *testing.T) {
			t.Parallel()
			// Frequent checkpoints, so that some kills come during one.
			test(t, weirproc.Start(t, "--fsync", mode, "--set", "log.flush.offset.checkpoint.interval.ms=100"))
		})
	}
}

// restartUnderLoad restarts the broker in the midst of each burst of writes.
func restartUnderLoad(t *testing.T, server *weirproc.Server, rounds int, restart func()) {
	t.Helper()
	l := startLoad(t, server.Addr(), "segment.bytes=1048576", "segment.ms=20")
	random := rand.New(rand.NewPCG(1, 2))
	for range rounds {
		select {
		case <-l.send(burst, 1+random.IntN(burst*partitionCount/2)):
		case <-fixture.Context(t).Done():
			t.Fatal("the writes are not acknowledged")
		}
		// Straight after an acknowledgement, the broker would seldom hold a write that still lacks one.
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		l.survive(restart)
		l.settle()
	}
	l.survive(restart)
	l.expectComplete()
	if count := len(segments(t, server.DataDir(), l.topic)); count < rounds {
		t.Errorf("the partition has %d segments, so few restarts can have come near a roll", count)
	}
}

func TestSecondProcessIsRefused(t *testing.T) {
	t.Parallel()
	server := weirproc.Start(t)
	l := startLoad(t, server.Addr())
	l.send(burst, 0)
	expectRefusal(t, server.DataDir(), server.DataDir(), "in use")
	l.expectComplete()
	l.survive(server.Restart) // the lock ends with its process
}

// expectRefusal checks that `weir serve` fails on a directory, and says these things.
func expectRefusal(t *testing.T, dataDir string, phrases ...string) {
	t.Helper()
	output, err := exec.CommandContext(fixture.Context(t), weirproc.Binary(t),
		"serve", "--listen", "127.0.0.1:0", "--http", "off", "--data-dir", dataDir).Output()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || exit.ExitCode() != 1 || len(output) > 0 {
		t.Fatalf("weir printed %q and ended with %v, want no ready line and status 1", output, err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(string(exit.Stderr), phrase) {
			t.Errorf("the error lacks %q:\n%s", phrase, exit.Stderr)
		}
	}
}
