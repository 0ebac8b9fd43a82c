package weirproc

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/test/child"
)

// insideVariable is set for a test that runs again in namespaces.
const insideVariable = "WEIR_TEST_IN_NAMESPACES"

// WithOwnMounts runs test in a new process, in user and mount namespaces of its own. It needs no
// privilege, and nothing that it mounts shows outside. The test is skipped where the machine refuses that.
func WithOwnMounts(t *testing.T, test func()) {
	t.Helper()
	inNamespaces(t, []string{"--mount"}, []string{"mount", "-t", "tmpfs", "tmpfs", os.TempDir()}, test)
}

// WithOwnNetwork is WithOwnMounts with a network namespace too, which has only loopback and leads nowhere.
func WithOwnNetwork(t *testing.T, test func()) {
	t.Helper()
	probe := []string{"sh", "-c", "ip link add name probe type bridge && ip link add name port master probe type veth && nsenter --version"}
	inNamespaces(t, []string{"--mount", "--net"}, probe, func() {
		run(t, "ip", "link", "set", "dev", "lo", "up")
		test()
	})
}

// inNamespaces has the test binary run this one test again, as a process with threads cannot enter a user namespace.
// The command probe must succeed in such namespaces.
func inNamespaces(t *testing.T, kinds, probe []string, test func()) {
	t.Helper()
	if isInNamespaces() {
		test()
		return
	}
	unshare := func(command ...string) *exec.Cmd {
		return exec.CommandContext(context.Background(), "unshare", slices.Concat([]string{"--user", "--map-root-user"}, kinds, command)...)
	}
	trial := unshare(probe...)
	if output, err := trial.CombinedOutput(); err != nil {
		t.Skipf("this machine does not give a test the namespaces that it needs: %s: %v: %s", trial, err, output)
	}
	arguments := []string{os.Args[0], "-test.v", "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"}
	if deadline, ok := t.Deadline(); ok { // so that a test that hangs shows where
		arguments = append(arguments, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10))
	}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			arguments = append(arguments, fmt.Sprint("-", f.Name, "=", f.Value))
		}
	})
	command := unshare(arguments...)
	command.Env = append(os.Environ(), binaryVariable+"="+Binary(t), insideVariable+"=1")
	var output strings.Builder
	command.Stderr = &output
	process, err := child.Start(command)
	if err == nil {
		err = process.Wait()
	}
	if t.Log(output.String()); err != nil || !strings.Contains(output.String(), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("the test did not pass in its namespaces (%v)", err)
	}
}

func isInNamespaces() bool { return os.Getenv(insideVariable) != "" }

func run(t testing.TB, command ...string) {
	t.Helper()
	if !isInNamespaces() {
		t.Fatalf("%q would change this machine; use WithOwnMounts or WithOwnNetwork", command)
	}
	if output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%q: %v: %s", command, err, output)
	}
}

// unmountAtEnd lets the test's temporary directories be removed.
func unmountAtEnd(t testing.TB, path string) {
	t.Cleanup(func() {
		if err := unix.Unmount(path, unix.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
}

// MountDisk puts the data directory of a server that has not run on a tmpfs of that size, and returns
// the root of that. Call it within [WithOwnMounts].
func (s *Server) MountDisk(bytes int) (root string) {
	s.t.Helper()
	root = filepath.Dir(s.dataDir)
	run(s.t, "mount", "-t", "tmpfs", "-o", "size="+strconv.Itoa(bytes), "tmpfs", root)
	unmountAtEnd(s.t, root)
	return root
}

// Network is a cluster whose nodes each have a network namespace, with a port on one bridge. The test's clients are on the bridge itself.
type Network struct{ cluster *Cluster }

// StartNetwork is [StartCluster] without relays. Call it once, within [WithOwnNetwork].
func StartNetwork(t testing.TB, size int, flags ...string) (*Cluster, Network) {
	t.Helper()
	// These addresses are reserved for documentation, and exist only in the test's namespaces.
	host := func(id int) string { return fmt.Sprint("192.0.2.", id) }
	const clientsID = 254
	run(t, "ip", "link", "add", "name", "hub", "up", "type", "bridge")
	run(t, "ip", "address", "add", host(clientsID)+"/24", "dev", "hub")
	var peers []string
	for id := 1; id <= size; id++ {
		peers = append(peers, fmt.Sprint(id, "@", host(id), ":9093"))
	}
	c := &Cluster{t: t}
	for id := 1; id <= size; id++ {
		namespace := filepath.Join(t.TempDir(), "net")
		if err := os.WriteFile(namespace, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		run(t, "unshare", "--net="+namespace, "true")
		unmountAtEnd(t, namespace)
		run(t, "ip", "link", "add", "name", portOf(id), "master", "hub", "up", "type", "veth", "peer", "name", "eth0", "netns", namespace)
		node := prepare(t, host(id)+":9092", append(slices.Clone(flags), "--node-id", strconv.Itoa(id), "--peers", strings.Join(peers, ",")))
		node.launcher = []string{"nsenter", "--net=" + namespace}
		for _, step := range []string{"link set dev lo up", "link set dev eth0 up", "address add " + host(id) + "/24 dev eth0"} {
			run(t, slices.Concat(node.launcher, []string{"ip"}, strings.Fields(step))...)
		}
		c.nodes = append(c.nodes, node)
	}
	c.RestartAll()
	return c, Network{c}
}

func portOf(id int) string { return fmt.Sprint("port", id) }

// Cut has the bridge drop every packet between two nodes, until heal. Only one cut may stand at a time.
func (n Network) Cut(one, other int) (heal func()) {
	t := n.cluster.t
	t.Helper()
	// Isolated ports reach every port but each other.
	setIsolated := func(state string) {
		for _, id := range []int{one, other} {
			run(t, "ip", "link", "set", "dev", portOf(id), "type", "bridge_slave", "isolated", state)
		}
	}
	setIsolated("on")
	return func() { setIsolated("off") }
}
