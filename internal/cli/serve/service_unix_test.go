//go:build unix

package serve_test

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAsAServiceItSaysWhenItIsReadyAndLogsJSON(t *testing.T) {
	dir, err := os.MkdirTemp("", "weir") // a test's own is too long for a socket's name
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "notify")
	manager, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	defer manager.Close()
	p := serve(t, dir, []string{"NOTIFY_SOCKET=" + path, "WEIR_LOG_FORMAT=json"}, "--memory", "--log-level", "warn", "--set", "num.partitoins=1")

	message := make([]byte, 100)
	_ = manager.SetReadDeadline(time.Now().Add(time.Minute))
	if n, err := manager.Read(message); string(message[:n]) != "READY=1" {
		t.Errorf("the manager got %q, %v", message[:n], err)
	}
	if err := p.Process.Signal(syscall.SIGTERM); err != nil || p.Wait() != nil {
		t.Fatalf("stopping: %v\n%s", err, &p.stderr)
	}
	var only struct{ Level, Settings string }
	if err := json.Unmarshal(p.stderr.Bytes(), &only); err != nil || only.Level != "WARN" || !strings.Contains(only.Settings, "num.partitoins") {
		t.Errorf("%v in the log\n%s", err, &p.stderr)
	}
}
