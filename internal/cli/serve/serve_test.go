package serve_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli"
	"github.com/weirmq/weir/internal/testutil/freeport"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"weir": func() { os.Exit(cli.Main(os.Args)) }})
}

// The scripts hold the command lines that are refused.
func TestRefusals(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true})
}

var readyLine = regexp.MustCompile(`^weir ready kafka=(\S+:[1-9]\d*) http=(off|\S+:[1-9]\d*)\n$`)

type process struct {
	*exec.Cmd
	kafka, http string
	stdout      *bufio.Reader
	stderr      bytes.Buffer
}

// serve runs the command in dir on a free port, unless the flags or the environment choose one, and waits until it is ready.
func serve(t *testing.T, dir string, environment []string, flags ...string) *process {
	t.Helper()
	return start(t, dir, environment, append([]string{"serve"}, flags...)...)
}

func start(t *testing.T, dir string, environment []string, arguments ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), "weir", arguments...)}
	p.Dir, p.Stderr = dir, &p.stderr
	p.Env = append([]string{"WEIR_LISTEN=127.0.0.1:0", "WEIR_HTTP=off", "SYSTEMROOT=" + os.Getenv("SYSTEMROOT")}, environment...)
	stdout, err := p.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Wait() }) // the end of the test's context has killed it
	p.stdout = bufio.NewReader(stdout)
	line, err := p.stdout.ReadString('\n')
	fields := readyLine.FindStringSubmatch(line)
	if fields == nil {
		t.Fatalf("got %q for the ready line: %v\n%s", line, errors.Join(err, p.Process.Kill(), p.Wait()), &p.stderr)
	}
	p.kafka, p.http = fields[1], fields[2]
	return p
}

// stop sends a signal, expects a clean end with nothing more on standard output, and returns the log.
func (p *process) stop(t *testing.T, signal os.Signal) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send signals")
	}
	if err := p.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
	rest, err := io.ReadAll(p.stdout)
	if err = errors.Join(err, p.Wait()); err != nil || len(rest) > 0 {
		t.Fatalf("after %v it printed %q and ended with %v\n%s", signal, rest, err, &p.stderr)
	}
	return p.stderr.String()
}

func connect(t *testing.T, address string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestRecordsOutliveACleanStop(t *testing.T) {
	dir := t.TempDir()
	for offset, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		p := serve(t, dir, nil, "--topic", "orders")
		client := connect(t, strings.Replace(p.kafka, "127.0.0.1", "localhost", 1))
		record, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("v")}).First()
		if err != nil || record.Offset != int64(offset) {
			t.Fatalf("wrote offset %d, %v; want %d", record.Offset, err, offset)
		}
		if log := p.stop(t, signal); strings.Contains(log, "WARN") || strings.Contains(log, "ERROR") {
			t.Errorf("an ordinary run logged:\n%s", log)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "weir-data", "weir.format")); err != nil {
		t.Error(err)
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	dir := t.TempDir()
	file := "\xef\xbb\xbfnode.id=2\r\nlisteners=PLAINTEXT://:9092,CONTROLLER://:9093\r\nadvertised.listeners=PLAINTEXT://localhost:9092\r\n" +
		"log.dirs=from-file\r\nnum.partitions=2\r\nmessage.max.bytes=2\r\nlog.retention.bytes=2\r\nnum.io.threads=8\r\nnum.partitons=1\r\n"
	if err := os.WriteFile(filepath.Join(dir, "server.properties"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	p := serve(t, dir, []string{
		"WEIR_CONFIG=server.properties", "WEIR_DATA_DIR=from-environment", "WEIR_NODE_ID=3", "WEIR_TOPIC=a,b:5",
		"KAFKA_NUM_PARTITIONS=3", "KAFKA_MESSAGE_MAX_BYTES=3", "KAFKA_OPTS=-Xmx1g",
	}, "--node-id", "4", "--set", "message.max.bytes=4")

	admin := kadm.NewClient(connect(t, p.kafka))
	metadata, err := admin.Metadata(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if broker := metadata.Brokers[0]; broker.NodeID != 4 || broker.Host != "localhost" {
		t.Errorf("the broker is %+v", broker)
	}
	if a, b := len(metadata.Topics["a"].Partitions), len(metadata.Topics["b"].Partitions); a != 3 || b != 5 {
		t.Errorf("the topics have %d and %d partitions", a, b)
	}
	described, err := admin.DescribeTopicConfigs(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"max.message.bytes": "4", "retention.bytes": "2"} {
		if !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == name && c.MaybeValue() == want }) {
			t.Errorf("%s is not %s", name, want)
		}
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 2 || entries[0].Name() != "from-environment" {
		t.Errorf("the directory holds %v, %v", entries, err)
	}
	log := p.stop(t, syscall.SIGTERM)
	if strings.Count(log, "WARN") != 1 || !strings.Contains(log, "num.io.threads, num.partitons (did you mean num.partitions?)") {
		t.Errorf("want one warning of both ignored settings, got:\n%s", log)
	}
}

func TestMemoryLeavesNothingAndHTTPAnswers(t *testing.T) {
	dir := t.TempDir()
	p := serve(t, dir, []string{"WEIR_DATA_DIR=unused"}, "--memory", "--http", "127.0.0.1:0", "--topic", "a")
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/no-such-page": 404} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.http+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if err := response.Body.Close(); err != nil || response.StatusCode != want {
			t.Errorf("%s: %s, %v", path, response.Status, err)
		}
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("the directory holds %v, %v", entries, err)
	}
}

func TestWhatIsInUseIsRefused(t *testing.T) {
	dir := t.TempDir()
	p := serve(t, dir, nil, "--http", "127.0.0.1:0")
	_, port, _ := net.SplitHostPort(p.kafka)
	for want, flags := range map[string][]string{
		"in use by another Weir":             {"--listen", "127.0.0.1:0", "--http", "off"},
		"Kafka clients on 127.0.0.1:" + port: {"--listen", p.kafka, "--http", "off", "--memory"},
		"--http off":                         {"--listen", "127.0.0.1:0", "--http", p.http, "--memory"},
	} {
		second := exec.CommandContext(t.Context(), "weir", append([]string{"serve"}, flags...)...)
		second.Dir = dir
		output, err := second.CombinedOutput()
		if second.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), want) {
			t.Errorf("%v: want status 1 and %q, got %v\n%s", flags, want, err, output)
		}
	}
}

func TestTheClusterSecretIsTheSameFromAFileAndAVariable(t *testing.T) {
	const secret = "0123456789abcdef0123456789abcdef"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "secret"), []byte("\ufeff"+secret+"\r\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	first, firstErr := freeport.Address()
	second, secondErr := freeport.Address()
	if err := errors.Join(firstErr, secondErr); err != nil {
		t.Fatal(err)
	}
	serve(t, dir, nil, "--memory", "--peers", "1@"+first, "--cluster-secret-file", "secret")
	joined := serve(t, dir, []string{"WEIR_CLUSTER_SECRET=" + secret}, "--memory", "--node-id", "2", "--peers", "1@"+first+",2@"+second)
	if log := joined.stop(t, syscall.SIGTERM); strings.Contains(log, secret) {
		t.Errorf("the log holds the secret:\n%s", log)
	}
}
