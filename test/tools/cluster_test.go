package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/weirproc"
)

var logDirectories = regexp.MustCompile(`"log_dirs":\[.*?\]`)

// withoutDirectories also drops what Kafka's tool says of moves within a node, which weir's leaves alone.
func withoutDirectories(text string) string {
	text, _, _ = strings.Cut(text, "\nNone of the specified partition moves")
	return logDirectories.ReplaceAllString(text, "")
}

// The reference Kafka has one node, so here Kafka's tools and weir's are compared on a Weir cluster only.
func TestClusterTools(t *testing.T) {
	theirs, ours := kafkaTools(t), weirTools(t)
	address := weirproc.StartCluster(t, 3, "--set", "auto.leader.rebalance.enable=false", "--set", "weir.cluster.failure.timeout.ms=5000").Addr()
	all := lanes{
		{name: "Kafka's tool on a Weir cluster", address: address, run: theirs},
		{name: "weir's command on a Weir cluster", address: address, run: ours},
	}.fresh()
	directory := t.TempDir()
	file := func(name, format string) string {
		for _, l := range all {
			check(t, os.WriteFile(filepath.Join(directory, l.prefix+name), fmt.Appendf(nil, format, l.prefix), 0o600))
		}
		return filepath.Join(directory, "@"+name)
	}
	plan := func(name, replicas string) string {
		return " --reassignment-json-file " + file(name, `{"version":1,"partitions":[{"topic":"%sorders","partition":0,"replicas":[`+replicas+`]}]}`)
	}
	topics, move, swap := file("topics.json", `{"version":1,"topics":[{"topic":"%sorders"}]}`), plan("move.json", "2,3"), plan("swap.json", "3,2")

	all.do(t, "cluster cluster-id", "^Cluster ID: ")
	all.see(t, "cluster list-endpoints", "^3 +127.0.0.1 .* unfenced", sorted)
	all.do(t, "topics --create --topic @orders --replica-assignment 1", "^Created")
	all.see(t, "reassign-partitions --generate --broker-list 2 --topics-to-move-json-file "+topics, `"replicas":\[2\]`, withoutDirectories)
	all.do(t, "reassign-partitions --execute --additional --throttle 1000000"+move, "^Successfully started", withoutDirectories)
	all.see(t, "reassign-partitions --list", "^No partition reassignments found.$")
	all.see(t, "configs --describe --topic @orders", "follower.replication.throttled.replicas=0:2,0:3 ")
	all.see(t, "reassign-partitions --verify"+move, "^Clearing topic-level throttles on topic @orders$", withoutDirectories)
	all.see(t, "reassign-partitions --cancel --preserve-throttles"+move, "^None of the specified", withoutDirectories)
	for _, l := range all {
		l.execute(t, "leader-election --election-type preferred --topic @orders --partition 0")
	}
	all.see(t, "topics --describe --topic @orders", "Leader: 2\tReplicas: 2,3\tIsr: 2,3", afterConfigs)
	all.do(t, "reassign-partitions --execute --additional"+swap, "^Successfully started", withoutDirectories)
	all.see(t, "reassign-partitions --verify --preserve-throttles"+swap, "@orders-0 is completed.$")
	all.do(t, "leader-election --election-type preferred --topic @orders --partition 0", `^Successfully completed leader election \(PREFERRED\)`)
	all.see(t, "leader-election --election-type preferred --topic @orders --partition 0", "^Valid replica already elected")
	all.refuse(t, "cluster unregister --id 9")
}

func afterConfigs(text string) string {
	_, partitions, _ := strings.Cut(text, "\n")
	return partitions
}
