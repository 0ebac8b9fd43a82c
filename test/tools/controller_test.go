package tools

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
)

// withoutUsable drops the versions that depend on the tool, and not on the node.
func withoutUsable(text string) string {
	return regexp.MustCompile(` \[usable: \d+\]`).ReplaceAllString(text, "")
}

func apiVersions(t *testing.T, all lanes) {
	all = all.fresh()
	all[:2].do(t, "cluster api-versions", `Produce\(0\): 0 to `, withoutUsable)
	all[2:].do(t, "cluster api-versions", `UNSUPPORTED`, withoutUsable)
}

func formatters(t *testing.T, all lanes) {
	const consume = "console-consumer --from-beginning --max-messages 1 --formatter org.apache.kafka.tools.consumer."
	all = all.fresh()
	for _, l := range all {
		got := l.execute(t, consume+"group.share.ShareGroupStateMessageFormatter --topic __share_group_state")
		if got.failed || !strings.HasPrefix(got.stdout, `{"key":{"type":0,"data":{"groupId":`) {
			t.Errorf("%s: %s", l.name, got)
		}
	}
}

func brokerSetting(t *testing.T, l lane, name string) string {
	described, err := kadm.NewClient(l.client(t)).DescribeBrokerConfigs(t.Context(), 1)
	check(t, err)
	for _, setting := range described[0].Configs {
		if setting.Key == name {
			return setting.MaybeValue()
		}
	}
	t.Fatalf("the broker has no %s", name)
	return ""
}

// controller has both tools speak to the reference's controller, and weir's to a node of Weir's as if it were one.
func controller(t *testing.T, all lanes, onWeir lane) {
	all.do(t, "topics --create --topic @orders", "^Created")
	_, address, _ := strings.Cut(brokerSetting(t, all[0], "controller.quorum.voters"), "@")
	for i := range all {
		all[i].address, all[i].addressFlag = address, "--bootstrap-controller"
	}
	all.do(t, "cluster cluster-id", "^Cluster ID: ")
	all.do(t, "cluster list-endpoints", "^1 .* controller")
	all.do(t, "cluster api-versions", `Vote\(52\)`, withoutUsable)
	all.do(t, "acls --add --allow-principal User:ann --operation Read --topic @orders", "^Adding ACLs")
	all.see(t, "acls --list --topic @orders", "principal=User:ann")
	all.see(t, "configs --describe --entity-type brokers --entity-name 1", "^Dynamic configs for broker 1")
	all.see(t, "reassign-partitions --list", "^No partition reassignments found.$")
	all.refuse(t, "cluster unregister-controller --id 9")

	onWeir.addressFlag = "--bootstrap-controller"
	weir := lanes{onWeir}.fresh()
	weir.do(t, "cluster cluster-id", "^Cluster ID: ")
	weir.refuse(t, "cluster unregister-controller --id 1")
}

// metadataLog has both tools print a copy of the reference's metadata, which the other steps have filled.
func metadataLog(t *testing.T, all lanes) {
	data := brokerSetting(t, all.fresh()[0], "log.dirs")
	var files []string
	for _, pattern := range []string{"0*0.log", "0*0.checkpoint"} {
		found, err := filepath.Glob(filepath.Join(data, "__cluster_metadata-0", pattern))
		check(t, err)
		files = append(files, found...)
	}
	if len(files) == 0 {
		t.Skip("the reference runs on another machine")
	}
	for i, file := range files {
		content, err := os.ReadFile(file)
		check(t, err)
		files[i] = filepath.Join(t.TempDir(), filepath.Base(file))
		check(t, os.WriteFile(files[i], content, 0o600))
	}
	arguments := []string{"--cluster-metadata-decoder", "--files", strings.Join(files, ",")}
	want, got := all[0].run(t, "dump-log", arguments...), all[1].run(t, "dump-log", arguments...)
	if !strings.Contains(want.stdout, `"type":"PARTITION_RECORD"`) {
		t.Fatalf("Kafka's tool: %s", want)
	}
	if difference := cmp.Diff(plainLines(want.stdout), plainLines(got.stdout)); difference != "" {
		t.Errorf("weir differs (+) from Kafka's tool (-):\n%.6000s", difference)
	}
}

// plainLines leaves out what the two spell differently in JSON: quotas, and the odd characters of other tests' names.
func plainLines(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), regexp.MustCompile(`CLIENT_QUOTA_RECORD|[^ -~]|[\\?]`).MatchString)
}
