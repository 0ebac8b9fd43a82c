package tools

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/kafka"
	"github.com/weirmq/weir/test/weirproc"
)

type result struct {
	failed         bool
	stdout, stderr string
}

// runner runs a tool, named as a command of weir.
type runner func(t *testing.T, tool string, arguments ...string) result

func weirTools(t *testing.T) runner {
	binary := weirproc.Binary(t)
	return func(t *testing.T, tool string, arguments ...string) result {
		t.Helper()
		var stdout, stderr strings.Builder
		command := exec.CommandContext(t.Context(), binary, append([]string{tool}, arguments...)...)
		command.Stdout, command.Stderr = &stdout, &stderr
		err := command.Run()
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			check(t, err)
		}
		return result{err != nil, stdout.String(), stderr.String()}
	}
}

var mainClasses = map[string]string{
	"topics":          "TopicCommand",
	"configs":         "ConfigCommand",
	"consumer-groups": "consumer.group.ConsumerGroupCommand",
	"share-groups":    "consumer.group.ShareGroupCommand",
	"transactions":    "TransactionsCommand",
	"get-offsets":     "GetOffsetShell",
	"delete-records":  "DeleteRecordsCommand",
	"acls":            "AclCommand",
	"dump-log":        "DumpLogSegments",

	"console-producer":       "ConsoleProducer",
	"console-consumer":       "consumer.ConsoleConsumer",
	"console-share-consumer": "consumer.ConsoleShareConsumer",

	"cluster":             "ClusterTool",
	"metadata-quorum":     "MetadataQuorumCommand",
	"leader-election":     "LeaderElectionCommand",
	"reassign-partitions": "reassign.ReassignPartitionsCommand",
}

// kafkaTools starts one JVM, which runs every tool that the test asks for.
func kafkaTools(t *testing.T) runner {
	command, err := kafka.Java(t.Context(), "testdata/ToolRunner.java")
	check(t, err)
	requests, err := command.StdinPipe()
	check(t, err)
	pipe, err := command.StdoutPipe()
	check(t, err)
	process, err := child.Start(command)
	check(t, err)
	t.Cleanup(process.Kill)
	answers := bufio.NewReader(pipe)

	return func(t *testing.T, tool string, arguments ...string) result {
		t.Helper()
		_, err := io.WriteString(requests, "org.apache.kafka.tools."+mainClasses[tool]+"\t"+strings.Join(arguments, "\t")+"\n")
		answer, readErr := answers.ReadString('\n')
		fields := strings.Split(strings.TrimRight(answer, "\r\n"), " ")
		if err := errors.Join(err, readErr); err != nil || len(fields) != 3 {
			t.Fatalf("the JVM answered %q (%v)\n%s", answer, err, process.Log())
		}
		stdout, stdoutErr := base64.StdEncoding.DecodeString(fields[1])
		stderr, err := base64.StdEncoding.DecodeString(fields[2])
		check(t, errors.Join(stdoutErr, err))
		// The group tools report a failure on standard output, and still exit with 0.
		return result{fields[0] != "0" || strings.Contains("\n"+string(stdout), "\nError: "), string(stdout), string(stderr)}
	}
}

func (r result) String() string {
	return fmt.Sprintf("failed: %t\n%s%.600s", r.failed, r.stdout, r.stderr)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
