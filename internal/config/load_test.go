package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func load(file string) (Values, []string, error) {
	assignments, err := ParseFile("server.properties", []byte(file))
	if err != nil {
		return Values{}, nil, err
	}
	return Load(assignments)
}

func mustLoad(t *testing.T, file string) Values {
	t.Helper()
	values, _, err := load(file)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestKafkasOwnFileLoads(t *testing.T) {
	file, err := os.ReadFile("testdata/server.properties")
	if err != nil {
		t.Fatal(err)
	}
	values, ignored, err := load(string(file) + "num.partitons=3\nhunter2\nlog.preallocate=true\nlog.index.size.max.bytes=10485760\n")
	if err != nil {
		t.Fatal(err)
	}
	wantIgnored := []string{
		"inter.broker.listener.name", "num.network.threads", "num.io.threads",
		"num.partitons (did you mean num.partitions?)", "server.properties line 21 (not KEY=VALUE)", "log.preallocate",
	}
	if !slices.Equal(ignored, wantIgnored) {
		t.Errorf("ignored %q", ignored)
	}
	if got, err := values.Listeners(); err != nil || !slices.Equal(got, []Listener{{"PLAINTEXT", ":9092", "localhost:9092", "PLAINTEXT"}}) {
		t.Errorf("listeners: %v, %v", got, err)
	}
	if got, err := values.DataDir(); err != nil || got != "/tmp/kraft-combined-logs" {
		t.Errorf("data directory: %v, %v", got, err)
	}
}

func TestRefusalsNameTheKeyAndTheLine(t *testing.T) {
	for line, want := range map[string]string{
		"num.partitions=three":                       `num.partitions must be a whole number from 1 to 2147483647, not "three"`,
		`process.roles="broker,controller"`:          "the value of process.roles is in quotes",
		"num.partitions=2147483648":                  "num.partitions must be",
		"auto.create.topics.enable=yes":              "auto.create.topics.enable must be true or false",
		"listeners=SSL://:9093":                      "listeners asks for TLS on SSL, which has no certificate",
		"listeners=localhost:9092":                   "listeners must hold entries such as",
		"listeners=INTERNAL://:9092":                 "listeners names INTERNAL, whose protocol is unknown",
		"listeners=CONTROLLER://:9093":               "listeners has no entry for clients",
		"advertised.listeners=PLAINTEXT://0.0.0.0:1": "advertised.listeners: clients cannot connect",
		"authorizer.class.name=x.StandardAuthorizer": "authorizer.class.name must be empty, or " + StandardAuthorizer,
		"super.users=User:a,User:b":                  "super.users must be principals between semicolons",
		"controller.quorum.voters=1@a:1,1@b:1":       "controller.quorum.voters must be",
	} {
		if _, _, err := load("# comment\n" + line); err == nil || !strings.HasPrefix(err.Error(), "server.properties line 2: "+want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestEnvironment(t *testing.T) {
	values, ignored, err := Load(ParseEnvironment([]string{
		"KAFKA_NUM_PARTITIONS=4", "KAFKA_BROKER_ID=7", "KAFKA_WEIR_MAX_PARTITIONS=9", "KAFKA_NUM_IO_THREADS=1", "KAFKA_NUM_PARTITION=2",
		"KAFKA_OPTS=-Xmx1g", "KAFKA_HEAP_OPTS=x", "KAFKA_PORT=tcp://10.0.0.1:9092", "PATH=/bin",
	}))
	if err != nil {
		t.Fatal(err)
	}
	if got := []int{NumPartitions.Get(values), NodeID.Get(values), MaxPartitions.Get(values)}; !slices.Equal(got, []int{4, 7, 9}) {
		t.Errorf("got %v", got)
	}
	if want := []string{"num.io.threads", "num.partition (did you mean num.partitions?)"}; !slices.Equal(ignored, want) {
		t.Errorf("ignored %q", ignored)
	}
}

func TestALaterAssignmentBeatsAnEarlierOne(t *testing.T) {
	if got := NumPartitions.Get(mustLoad(t, "num.partitions=bad\nNum.Partitions=2")); got != 2 {
		t.Errorf("got %d", got)
	}
}
