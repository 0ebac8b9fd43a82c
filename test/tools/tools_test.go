package tools

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/kafka"
	"github.com/weirmq/weir/test/weirproc"
)

func TestTools(t *testing.T) {
	theirs, ours := kafkaTools(t), weirTools(t)
	var flags []string
	for _, setting := range kafka.AuthorizerSettings() {
		flags = append(flags, "--set", setting)
	}
	reference, weir := kafka.New(t), weirproc.Start(t, flags...)
	all := lanes{
		{name: "Kafka's tool on Kafka", address: reference.Addr(), run: theirs},
		{name: "weir's command on Kafka", address: reference.Addr(), run: ours},
		{name: "Kafka's tool on Weir", address: weir.Addr(), run: theirs},
		{name: "weir's command on Weir", address: weir.Addr(), run: ours},
	}
	t.Run("topics", func(t *testing.T) { topics(t, all.fresh()) })
	t.Run("configs", func(t *testing.T) { configs(t, all.fresh()) })
	t.Run("consumer-groups", func(t *testing.T) { consumerGroups(t, all.fresh()) })
	t.Run("transactions", func(t *testing.T) { transactions(t, all.fresh()) })
	t.Run("share-groups", func(t *testing.T) { shareGroups(t, all.fresh()) })
	t.Run("acls", func(t *testing.T) { acls(t, all.fresh()) })
	t.Run("syntax", func(t *testing.T) { syntax(t, all.fresh()) })
	t.Run("every flag", func(t *testing.T) { everyFlag(t, theirs, ours) })
	t.Run("api-versions", func(t *testing.T) { apiVersions(t, all) })
	t.Run("formatters", func(t *testing.T) { formatters(t, all[2:]) })
	t.Run("controller", func(t *testing.T) { controller(t, all[:2].fresh(), all[3]) })
	t.Run("metadata log", func(t *testing.T) { metadataLog(t, all[:2]) })
	t.Run("through a proxy", func(t *testing.T) { throughAProxy(t, all[0]) })
	t.Run("dump-log", func(t *testing.T) { dumpLog(t, weir.DataDir(), theirs, ours) })
}

// fill creates @orders with two partitions, and writes five records to the first.
func fill(t *testing.T, all lanes) {
	// Kafka describes min.insync.replicas on every topic, because it gives it a dynamic default. Weir has a plain one.
	all.do(t, "topics --create --topic @orders --partitions 2 --replication-factor 1 --config min.insync.replicas=1", "^Created topic @orders.$")
	for _, l := range all {
		write(t, l, l.client(t, kgo.RecordPartitioner(kgo.ManualPartitioner())), 5)
	}
}

func write(t *testing.T, l lane, producer *kgo.Client, count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: l.prefix + "orders", Value: []byte(strings.Repeat("value ", 20)), Headers: []kgo.RecordHeader{{Key: "h"}}}
	}
	check(t, producer.ProduceSync(t.Context(), records...).FirstErr())
}

func topics(t *testing.T, all lanes) {
	fill(t, all)
	all.do(t, "topics --create --topic @compact --config cleanup.policy=compact --config min.insync.replicas=1", "^Created")
	all.refuse(t, "topics --create --topic @orders")
	all.see(t, "topics --list --topic @.*", `\A@compact\n@orders\z`)
	all.do(t, "topics --alter --topic @orders --partitions 3", `\A\z`)
	all.see(t, "topics --describe --topic @.*", "Partition: 2\tLeader: 1", sorted)

	directory := t.TempDir()
	for _, l := range all {
		file := fmt.Appendf(nil, `{"partitions": [{"topic": "%sorders", "partition": 0, "offset": 2}], "version": 1}`, l.prefix)
		check(t, os.WriteFile(filepath.Join(directory, l.prefix+"offsets.json"), file, 0o600))
	}
	all.do(t, "delete-records --offset-json-file "+filepath.Join(directory, "@offsets.json"), "low_watermark: 2$")
	all.see(t, "get-offsets --topic @.*", "^@orders:0:5$")
	all.see(t, "get-offsets --topic-partitions @orders:0-2 --time earliest", `\A@orders:0:2\n@orders:1:0\z`)
	all.do(t, "topics --delete --topic @.*", `\A\z`)
	all.see(t, "topics --list --topic @.*", `\A\z`)
}

func configs(t *testing.T, all lanes) {
	all.do(t, "topics --create --topic @orders --config max.message.bytes=60000", "^Created")
	all.see(t, "configs --describe --topic @orders", "max.message.bytes=60000")
	all.do(t, "configs --alter --topic @orders --add-config retention.bytes=5000,cleanup.policy=[compact,delete] --delete-config max.message.bytes", "^Completed")
	all.see(t, "configs --describe --entity-type topics --entity-name @orders", "retention.bytes=5000")
	all.refuse(t, "configs --alter --topic @orders --add-config retention.ms=soon")
	all.see(t, "configs --describe --topic @missing", "doesn't exist")
	all.do(t, "configs --alter --group @workers --add-config consumer.session.timeout.ms=50000", "^Completed updating config for group @workers.$")
	all.see(t, "configs --describe --group @workers", "consumer.session.timeout.ms=50000")
	all.do(t, "configs --alter --user @ann --add-config SCRAM-SHA-512=[iterations=8192,password=secret]", "^Completed updating config for user @ann.$")
	all.see(t, "configs --describe --entity-type users --entity-name @ann", "'@ann' are SCRAM-SHA-512=iterations=8192$")
	all.refuse(t, "configs --alter --user @ann --delete-config SCRAM-SHA-256")
	all.do(t, "configs --alter --user @ann --delete-config SCRAM-SHA-512", "^Completed")
	all.see(t, "configs --describe --user @ann", `\A\z`)
}

func consumerGroups(t *testing.T, all lanes) {
	fill(t, all)
	all.do(t, "consumer-groups --reset-offsets --group @classic --topic @orders:0 --to-offset 3 --execute", "^@classic +@orders +0 +3$")
	all.do(t, "consumer-groups --reset-offsets --group @modern --topic @orders --to-earliest --execute", "^@modern +@orders +1 +0$", sorted)
	all.see(t, "consumer-groups --reset-offsets --group @classic --all-topics --shift-by -1 --dry-run --export", "^@orders,0,2$")
	all.see(t, "consumer-groups --reset-offsets --group @classic --topic @orders:0 --by-duration PT1H --dry-run", " 0 +0$")
	all.see(t, "consumer-groups --describe --group @classic", "^@classic +@orders +0 +3 +5 +2 +- +- +-$")

	var members []*kgo.Client
	for _, l := range all {
		subscribe := kgo.ConsumeTopics(l.prefix + "orders")
		members = append(members,
			l.client(t, subscribe, kgo.DisableAutoCommit(), kgo.ConsumerGroup(l.prefix+"classic"), kgo.Balancers(kgo.RangeBalancer())),
			l.client(t, subscribe, kgo.DisableAutoCommit(), kgo.ConsumerGroup(l.prefix+"modern"), kgo.ServerSideBalancer()))
	}
	const describe = "consumer-groups --describe --group @classic --group @modern"
	all.see(t, describe+" --verbose", `(?s)@classic +@orders +1 +- +- +0 +- +kgo-UUID.*@modern +@orders +0 +- +0 +5 +5 +MEMBER`)
	all.see(t, describe+" --members", "^@modern +MEMBER +/127.0.0.1 +kgo +2$")
	all.see(t, describe+" --members --verbose", "@orders:0,1 +N +@orders:0,1$", numbersIn(5, 7))
	all.see(t, describe+" --state --verbose", "uniform +Stable +N +N +1$", numbersIn(5, 6))
	all.see(t, "consumer-groups --list --state --type", "^@modern Consumer Stable$", own)
	all.refuse(t, "consumer-groups --delete --group @modern")
	all.refuse(t, "consumer-groups --reset-offsets --group @classic --all-topics --to-latest --execute")

	for _, member := range members {
		member.Close()
	}
	all.see(t, describe+" --state", `(?s)Empty.*Empty`)
	all.do(t, "consumer-groups --delete-offsets --group @modern --topic @orders", "^@orders +1 +Successful$")
	all.do(t, "consumer-groups --delete --group @classic", "was successful")
	all.see(t, "consumer-groups --list", `\A@modern\z`, own)
}

func transactions(t *testing.T, all lanes) {
	fill(t, all)
	for _, l := range all {
		producer := l.client(t, kgo.TransactionalID(l.prefix+"loader"), kgo.TransactionTimeout(10*patience), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		check(t, producer.BeginTransaction())
		write(t, l, producer, 2)
	}
	const producers = "transactions describe-producers --topic @orders --partition 0"
	all.see(t, "transactions list --transactional-id-pattern @.*", "^@loader\t1 +\tN +\tOngoing$", numbersIn(2))
	all.see(t, "transactions describe --transactional-id @loader", "Ongoing .*\t@orders-0$", numbersIn(2, 7))
	all.see(t, producers, "\t5$", numbersIn(0), sorted)
	all.see(t, "transactions find-hanging --topic @orders --max-transaction-timeout 0", `\ATopic\t.*\z`)
	all.refuse(t, "transactions describe --transactional-id @nobody")
	all.do(t, "transactions abort --topic @orders --partition 0 --start-offset 5", `\A\z`)
	all.see(t, producers, `(?s)None.*None`, numbersIn(0), sorted)
	all.do(t, "transactions forceTerminateTransaction --transactionalId @loader", `\A\z`)
	all.see(t, "transactions list --transactional-id-pattern @.*", "\tEmpty$", numbersIn(2))
}

func shareGroups(t *testing.T, all lanes) {
	fill(t, all)
	all.do(t, "share-groups --reset-offsets --group @workers --topic @orders --to-earliest --execute", "^@workers +@orders +1 +0$", sorted)
	all.see(t, "share-groups --describe --group @workers", "^@workers +@orders +0 +0 +5$")
	all.see(t, "share-groups --reset-offsets --group @workers --topic @orders:0 --to-offset 9 --dry-run --export", "^@orders,0,5$")

	var members []*kgo.Client
	for _, l := range all {
		members = append(members, l.client(t, kgo.ShareGroup(l.prefix+"workers"), kgo.ConsumeTopics(l.prefix+"orders")))
	}
	all.see(t, "share-groups --describe --group @workers --members --verbose", "^@workers +MEMBER +/127.0.0.1 +kgo +2 +N +@orders:0,1$", numbersIn(5))
	all.see(t, "share-groups --describe --group @workers --state --verbose", "Stable +N +N +1$", numbersIn(4, 5))
	all.see(t, "share-groups --list --state", "^@workers Stable$", own)
	all.refuse(t, "share-groups --delete --group @workers")

	for _, member := range members {
		member.Close()
	}
	all.see(t, "share-groups --describe --group @workers --state", "Empty +0$")
	all.do(t, "share-groups --reset-offsets --group @workers --all-topics --to-latest --execute", " 0 +5$", sorted)
	all.see(t, "share-groups --describe --group @workers --verbose", "^@workers +@orders +0 +0 +5 +0$")
	all.do(t, "share-groups --delete-offsets --group @workers --topic @orders", "^@orders +Successful$")
	all.do(t, "share-groups --delete --group @workers", "was successful")
}

// dumpLog has both tools print the logs that the other steps left in Weir's data directory.
func dumpLog(t *testing.T, dataDir string, theirs, ours runner) {
	for _, kind := range []struct{ directory, flag, want string }{
		{"-orders-0", "--print-data-log", "endTxnMarker: ABORT"},
		{"__transaction_state", "--value-decoder-class=org.apache.kafka.tools.api.LongDecoder", "payload: "},
		{"__consumer_offsets", "--offsets-decoder", `"serverAssignor":"uniform"`},
		{"__transaction_state", "--transaction-log-decoder", `"transactionStatus":"Ongoing"`},
		{"__share_group_state", "--share-group-state-decoder", `"startOffset":5`},
	} {
		var files []string
		check(t, filepath.WalkDir(dataDir, func(path string, _ fs.DirEntry, err error) error {
			if strings.Contains(path, kind.directory) && filepath.Ext(path) == ".log" {
				files = append(files, path)
			}
			return err
		}))
		want := theirs(t, "dump-log", kind.flag, "--files", strings.Join(files, ","))
		got := ours(t, "dump-log", kind.flag, "--files", strings.Join(files, ","))
		if want.failed || got.failed || !strings.Contains(want.stdout, kind.want) {
			t.Fatalf("%s: want success with %s\nKafka's tool: %s\nweir: %s", kind.flag, kind.want, want, got)
		}
		if difference := cmp.Diff(strings.Split(want.stdout, "\n"), strings.Split(got.stdout, "\n")); difference != "" {
			t.Errorf("%s: weir differs (+) from Kafka's tool (-):\n%s", kind.flag, difference)
		}
	}
}
