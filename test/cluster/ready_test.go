package cluster

import (
	"net/http"
	"testing"

	"github.com/weirmq/weir/test/weirproc"
)

func TestANodeWithoutAMajorityIsNotReady(t *testing.T) {
	t.Parallel()
	cluster := weirproc.NewCluster(t, 3)
	survivor := cluster.Node(1)
	survivor.ServeHTTP()
	cluster.RestartAll()
	awaitStatus(t, survivor, "/readyz", http.StatusOK)

	cluster.Node(2).Kill()
	cluster.Node(3).Kill()
	awaitStatus(t, survivor, "/readyz", http.StatusServiceUnavailable)
	awaitStatus(t, survivor, "/healthz", http.StatusOK) // a restart would not help it

	cluster.Restart(2)
	awaitStatus(t, survivor, "/readyz", http.StatusOK)
}
