//go:build linux

package subject

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/weirmq/weir/test/kafka"
	"github.com/weirmq/weir/test/workspace"
)

// Binary is where `make bench` puts a program.
func Binary(name string) string { return workspace.Path(".cache", "bench", name) }

// Weir is `weir serve` with default settings but for the flags.
func Weir(nodeCount int, flags ...string) Kind {
	return Kind{Name: "Weir", Nodes: nodeCount, prepare: func(_ context.Context, nodes []*Node, id int) ([]string, error) {
		command := []string{Binary("weir"), "serve", "--listen", nodes[id].Address, "--http", nodes[id].HTTPAddress}
		if !slices.Contains(flags, "--memory") {
			command = append(command, "--data-dir", nodes[id].directory)
		}
		if nodeCount > 1 {
			command = append(command, "--node-id", fmt.Sprint(id), "--peers", peers(nodes))
		}
		return append(command, flags...), nil
	}}
}

// Proxy is `weir proxy` with default settings, in front of one broker.
func Proxy(upstream string) Kind {
	return Kind{Name: "Weir", Nodes: 1, prepare: func(_ context.Context, nodes []*Node, _ int) ([]string, error) {
		return []string{Binary("weir"), "proxy", "--upstream", upstream, "--listen", nodes[0].Address, "--http", nodes[0].HTTPAddress}, nil
	}}
}

// Relay copies bytes from an address to a broker, which must advertise that address.
func Relay(address, upstream string) Kind {
	return Kind{Name: "relay", Nodes: 1, prepare: func(_ context.Context, nodes []*Node, _ int) ([]string, error) {
		nodes[0].Address = address
		return []string{Binary("relay"), "-listen", address, "-upstream", upstream}, nil
	}}
}

// Named is the same broker under another name.
func (k Kind) Named(name string) Kind {
	k.Name = name
	return k
}

// From is the same broker, run from another build of its program.
func (k Kind) From(program string) Kind {
	prepare := k.prepare
	k.prepare = func(ctx context.Context, nodes []*Node, id int) ([]string, error) {
		command, err := prepare(ctx, nodes, id)
		if err != nil {
			return nil, err
		}
		command[0] = program
		return command, nil
	}
	return k
}

func peers(nodes []*Node) string {
	var list []string
	for id, node := range nodes {
		list = append(list, fmt.Sprint(id, "@", node.peerAddress))
	}
	return strings.Join(list, ",")
}

// Kfake is franz-go's broker, in memory.
func Kfake() Kind {
	return Kind{Name: "kfake", Nodes: 1, prepare: func(_ context.Context, nodes []*Node, _ int) ([]string, error) {
		_, port, err := net.SplitHostPort(nodes[0].Address)
		return []string{Binary("kfake"), "-port", port}, err
	}}
}

// Floor serves only plain producers and consumers: no groups and no transactions.
func Floor(nodeCount int, synced bool) Kind {
	return Kind{Name: "floor", Nodes: nodeCount, prepare: func(_ context.Context, nodes []*Node, id int) ([]string, error) {
		var addresses, peerAddresses []string
		for _, node := range nodes {
			addresses, peerAddresses = append(addresses, node.Address), append(peerAddresses, node.peerAddress)
		}
		return []string{
			Binary("floor"), "-node", fmt.Sprint(id), "-nodes", strings.Join(addresses, ","), "-peers", strings.Join(peerAddresses, ","),
			"-directory", nodes[id].directory, fmt.Sprint("-sync=", synced),
		}, nil
	}}
}

// Java returns a command with the flags that Kafka's own scripts give the JVM.
func Java(ctx context.Context, heap []string, mainClass string, arguments ...string) ([]string, error) {
	jars, err := kafka.Classpath(ctx)
	return slices.Concat([]string{"java"}, heap, []string{
		"-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
		"-XX:MaxInlineLevel=15", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars, mainClass,
	}, arguments), err
}

// Kafka is Apache Kafka on its defaults, but for the settings. Each node is also a controller.
func Kafka(nodeCount int, settings ...string) Kind {
	return Kind{Name: "Kafka", Nodes: nodeCount, prepare: func(ctx context.Context, nodes []*Node, id int) ([]string, error) {
		node := nodes[id]
		lines := []string{
			"process.roles=broker,controller", fmt.Sprint("node.id=", id), "controller.listener.names=CONTROLLER", "controller.quorum.voters=" + peers(nodes),
			"listeners=PLAINTEXT://" + node.Address + ",CONTROLLER://" + node.peerAddress, "log.dirs=" + node.directory,
			// Or the topics of past rounds would fill the disk.
			"log.segment.delete.delay.ms=250", "log.initial.task.delay.ms=250",
		}
		if nodeCount == 1 {
			lines = append(lines, kafka.OneReplicaSettings()...)
		}
		properties := node.directory + ".properties"
		if err := os.WriteFile(properties, []byte(strings.Join(append(lines, settings...), "\n")), 0o600); err != nil {
			return nil, err
		}
		if err := kafka.Format(ctx, properties); err != nil {
			return nil, err
		}
		return Java(ctx, []string{"-Xms1G", "-Xmx1G"}, "kafka.Kafka", properties)
	}}
}
