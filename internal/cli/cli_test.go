package cli_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/weirtest"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	main := func() { os.Exit(cli.Main(os.Args)) }
	testscript.Main(m, map[string]func(){"weir": main, "kafka-topics": main, "kafka-console-producer.sh": main})
}

// TestTranscripts runs each script in testdata against a broker of its own.
func TestTranscripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			options := []weirtest.Option{weirtest.WithHTTP()}
			if strings.HasSuffix(env.WorkDir, "dump-log") {
				env.Setenv("DATA", t.TempDir())
				options = append(options, weirtest.WithDataDir(env.Getenv("DATA")))
			}
			secured := strings.HasSuffix(env.WorkDir, "secured")
			if secured {
				options = append(options, weirtest.WithUser("admin", "secret"), weirtest.WithMutualTLS())
			}
			if strings.HasSuffix(env.WorkDir, "acls") {
				options = append(options, weirtest.WithSetting("authorizer.class.name", config.StandardAuthorizer), weirtest.WithSetting("allow.everyone.if.no.acl.found", "true"))
			}
			var broker *weirtest.Broker
			if strings.HasSuffix(env.WorkDir, "cluster") {
				cluster := weirtest.NewCluster(t, 3, weirtest.WithHTTP(), weirtest.WithSetting("auto.leader.rebalance.enable", "false"))
				broker, env.Values["cluster"] = cluster.Broker, cluster
			} else {
				broker = weirtest.New(t, options...)
			}
			if secured {
				env.Setenv("AUTHORITY", filepath.ToSlash(broker.AuthorityFile()))
				env.Setenv("CERTIFICATE", filepath.ToSlash(broker.CertificateFile("app")))
			}
			env.Values["restart"] = broker.Restart
			env.Setenv("WEIR_BOOTSTRAP_SERVER", broker.Addr())
			env.Setenv("WEIR_URL", broker.URL())
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":           status,
			"eventually":       eventually,
			"append":           appendLines,
			"unescape":         unescape,
			"open-transaction": openTransaction,
			"stop-node":        onNode((*weirtest.Cluster).StopNode),
			"start-node":       onNode(func(cluster *weirtest.Cluster, id int) { cluster.StartNodes(id) }),
			"restart-broker":   func(script *testscript.TestScript, _ bool, _ []string) { script.Value("restart").(func())() },
		},
	})
}

// onNode makes a command whose argument is the id of a node.
func onNode(act func(*weirtest.Cluster, int)) func(*testscript.TestScript, bool, []string) {
	return func(script *testscript.TestScript, _ bool, arguments []string) {
		id, err := strconv.Atoi(arguments[0])
		script.Check(err)
		act(script.Value("cluster").(*weirtest.Cluster), id)
	}
}

// status N PROGRAM ARGUMENT... runs a program that must exit with status N.
func status(script *testscript.TestScript, _ bool, arguments []string) {
	err := script.Exec(arguments[1], arguments[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != arguments[0] {
		script.Fatalf("got %v, want exit status %s", err, arguments[0])
	}
}

// eventually PATTERN PROGRAM ARGUMENT... runs a program until it succeeds with output that matches.
func eventually(script *testscript.TestScript, _ bool, arguments []string) {
	pattern := regexp.MustCompile("(?m)" + arguments[0])
	for deadline := time.Now().Add(patience); script.Exec(arguments[1], arguments[2:]...) != nil || !pattern.MatchString(script.ReadFile("stdout")); {
		if time.Now().After(deadline) {
			script.Fatalf("the output never matched %s", pattern)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// unescape FILE TEXT writes a file, reading the escapes in TEXT as Go does.
func unescape(script *testscript.TestScript, _ bool, arguments []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(arguments[1], `"`, `\"`) + `"`)
	script.Check(err)
	script.Check(os.WriteFile(script.MkAbs(arguments[0]), []byte(text), 0o600))
}

// append FILE LINE... adds lines to a file.
func appendLines(script *testscript.TestScript, _ bool, arguments []string) {
	text := script.ReadFile(arguments[0]) + strings.Join(arguments[1:], "\n") + "\n"
	script.Check(os.WriteFile(script.MkAbs(arguments[0]), []byte(text), 0o600))
}

// open-transaction ID TOPIC VALUE writes a record in a transaction, and leaves the transaction open.
func openTransaction(script *testscript.TestScript, _ bool, arguments []string) {
	producer, err := kgo.NewClient(kgo.SeedBrokers(script.Getenv("WEIR_BOOTSTRAP_SERVER")),
		kgo.TransactionalID(arguments[0]), kgo.TransactionTimeout(10*time.Minute))
	script.Check(err)
	defer producer.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	script.Check(producer.BeginTransaction())
	script.Check(producer.ProduceSync(ctx, &kgo.Record{Topic: arguments[1], Value: []byte(arguments[2])}).FirstErr())
}
