//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/subject"
)

// perfTestTotal matches the last line, which alone has percentiles.
var perfTestTotal = regexp.MustCompile(`(\d+) records sent, ([\d.]+) records/sec.* 99th`)

// producerPerfTest runs Kafka's own tool, whose producer has Java's defaults.
func producerPerfTest(partitions, recordBytes, records int) load.Load {
	return load.InNewTopic(partitions, func(ctx context.Context, broker load.Broker, topic *load.Topic) ([]load.Figure, error) {
		command, err := subject.Java(ctx, []string{"-Xmx512M"}, "org.apache.kafka.tools.ProducerPerformance", "--bootstrap-server", broker.Addresses()[0],
			"--topic", topic.Name, "--num-records", strconv.Itoa(records), "--record-size", strconv.Itoa(recordBytes), "--throughput", "-1")
		if err != nil {
			return nil, err
		}
		before := broker.CPUTime()
		output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
		total := perfTestTotal.FindSubmatch(output)
		if err != nil || total == nil || string(total[1]) != strconv.Itoa(records) {
			return nil, fmt.Errorf("the tool did not send every record (%w):\n%s", err, output)
		}
		perSecond, err := strconv.ParseFloat(string(total[2]), 64)
		return []load.Figure{
			{Name: "written, MB/s", Value: perSecond * float64(recordBytes) / 1e6},
			{Name: "broker CPU to write, s/GB", Value: (broker.CPUTime() - before).Seconds() / (float64(records*recordBytes) / 1e9)},
		}, err
	})
}
