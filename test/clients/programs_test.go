package clients

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/fixture"
)

type kcat struct{}

func (c kcat) produce(t *testing.T, job write) {
	t.Helper()
	runProducer(t, c.command(t, librdkafkaProducer(job), "-P", "-K:", "-t", job.topic), job)
}

func (c kcat) consume(t *testing.T, job read, deliver func(string)) func() {
	t.Helper()
	return runConsumer(t, c.command(t, librdkafkaConsumer(job), "-u", "-f", `%p %o %k:%s\n`, "-G", job.group, job.topic), deliver)
}

func (kcat) command(t *testing.T, settings []string, arguments ...string) *exec.Cmd {
	t.Helper()
	var flags []string
	for _, setting := range settings {
		flags = append(flags, "-X", setting)
	}
	command := program(fixture.Tool(t, "kcat"), slices.Concat(flags, arguments)...)
	command.Env = append(os.Environ(), "KCAT_CONFIG="+os.DevNull) // not the user's own settings
	return command
}

type confluentKafka struct{ consumerSettings []string }

func (c confluentKafka) produce(t *testing.T, job write) {
	t.Helper()
	runProducer(t, c.command(t, "produce", job.topic, librdkafkaProducer(job)), job)
}

func (c confluentKafka) consume(t *testing.T, job read, deliver func(string)) func() {
	t.Helper()
	return runConsumer(t, c.command(t, "consume", job.topic, append(librdkafkaConsumer(job), c.consumerSettings...)), deliver)
}

func (confluentKafka) command(t *testing.T, mode, topic string, settings []string) *exec.Cmd {
	t.Helper()
	return program(python(t), append([]string{"python/client.py", mode, topic}, settings...)...)
}

// python returns an interpreter that has confluent-kafka.
func python(t *testing.T) string {
	t.Helper()
	const requirements = "python/requirements.txt"
	system := fixture.Tool(t, "python3")
	environment := fixture.Prepare(t, "confluent-kafka", []string{requirements}, func(directory string) []*exec.Cmd {
		return []*exec.Cmd{
			program(system, "-m", "venv", directory),
			program(filepath.Join(directory, "bin", "pip"), "install", "--requirement", requirements),
		}
	})
	return filepath.Join(environment, "bin", "python")
}

func librdkafkaProducer(job write) []string {
	settings := []string{"bootstrap.servers=" + job.address}
	if job.codec != "" {
		settings = append(settings, "compression.codec="+job.codec)
	}
	if job.transactionalID != "" {
		settings = append(settings, "transactional.id="+job.transactionalID)
	}
	return settings
}

func librdkafkaConsumer(job read) []string {
	return []string{"bootstrap.servers=" + job.address, "group.id=" + job.group, "auto.offset.reset=earliest"}
}

type kafkaJS struct{}

func (c kafkaJS) produce(t *testing.T, job write) {
	t.Helper()
	runProducer(t, c.command(t, "produce", "--broker", job.address, "--topic", job.topic,
		"--codec", job.codec, "--transaction", job.transactionalID), job)
}

func (c kafkaJS) consume(t *testing.T, job read, deliver func(string)) func() {
	t.Helper()
	return runConsumer(t, c.command(t, "consume", "--broker", job.address, "--topic", job.topic, "--group", job.group), deliver)
}

func (kafkaJS) command(t *testing.T, arguments ...string) *exec.Cmd {
	t.Helper()
	manifests := []string{"kafkajs/package.json", "kafkajs/package-lock.json"}
	npm := fixture.Tool(t, "npm")
	installed := fixture.Prepare(t, "kafkajs", manifests, func(directory string) []*exec.Cmd {
		install := program(npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund")
		install.Dir = directory // --prefix fails if the path has a symbolic link
		return []*exec.Cmd{program("cp", append(manifests, directory)...), install}
	})
	command := program(fixture.Tool(t, "node"), append([]string{"kafkajs/client.cjs"}, arguments...)...)
	command.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(installed, "node_modules"))
	return command
}

// program is not tied to the test's context, which ends before a consumer is stopped.
func program(name string, arguments ...string) *exec.Cmd {
	return exec.CommandContext(context.Background(), name, arguments...)
}

func runProducer(t *testing.T, command *exec.Cmd, job write) {
	t.Helper()
	command.Stdin = strings.NewReader(strings.Join(job.pairs, "\n") + "\n")
	fixture.Run(t, command)
}

func startConsumer(t *testing.T, command *exec.Cmd, deliver func(string)) *child.Process {
	t.Helper()
	output, outputWriter := io.Pipe()
	command.Stdout = outputWriter
	process, err := child.Start(command)
	fixture.Must(t, err)
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			deliver(lines.Text())
		}
	}()
	t.Cleanup(func() { fixture.Must(t, outputWriter.Close()) })
	return process
}

func runConsumer(t *testing.T, command *exec.Cmd, deliver func(string)) (stop func()) {
	t.Helper()
	process := startConsumer(t, command, deliver)
	return func() {
		if err := process.Stop(); err != nil {
			t.Errorf("stopping %s: %v", command, err)
		}
		if t.Failed() {
			t.Logf("%s printed:\n%s", command, process.Log())
		}
	}
}
