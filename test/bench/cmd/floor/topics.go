//go:build linux

package main

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// controller is the node that clients ask to create and delete topics.
const controller = 0

var topics sync.Map // of []*partitionLog, by name; nil for a partition that another node leads

func leaderOf(index int) int { return index % len(nodes) }

func create(topic string, partitions int32) {
	logs := make([]*partitionLog, partitions)
	followers := slices.Delete(slices.Clone(peers), *self, *self+1)
	for index := range logs {
		if leaderOf(index) == *self {
			logs[index] = newLog(newReplica(*directory, partitionID{topic, int32(index)}), *synced, followers)
		}
	}
	topics.Store(topic, logs)
}

func remove(topic string) {
	logs := logsOf(topic)
	topics.Delete(topic)
	for _, l := range logs {
		if l != nil {
			l.remove()
		}
	}
}

// relay has the other nodes serve a request that the controller got.
func relay(frame []byte) {
	if *self != controller {
		return
	}
	for _, address := range nodes[controller+1:] {
		conn := dial(address)
		_, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
		check(err)
		var size int32
		check(binary.Read(conn, binary.BigEndian, &size))
		_, err = io.CopyN(io.Discard, conn, int64(size))
		check(err)
		check(conn.Close())
	}
}

func logsOf(topic string) []*partitionLog {
	found, _ := topics.Load(topic)
	logs, _ := found.([]*partitionLog)
	return logs
}

// logOf is nil unless this node leads the partition.
func logOf(topic string, index int32) *partitionLog {
	if logs := logsOf(topic); int(index) < len(logs) {
		return logs[index]
	}
	return nil
}

func describeTopics(response *kmsg.MetadataResponse, request *kmsg.MetadataRequest) {
	var all []int32
	for id, address := range nodes {
		host, portText, err := net.SplitHostPort(address)
		check(err)
		port, err := strconv.Atoi(portText)
		check(err)
		all = append(all, int32(id))
		response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(id), Host: host, Port: int32(port)})
	}
	response.ControllerID = controller
	for _, asked := range request.Topics {
		topic := kmsg.MetadataResponseTopic{Topic: asked.Topic}
		for index := range logsOf(*asked.Topic) {
			topic.Partitions = append(topic.Partitions, kmsg.MetadataResponseTopicPartition{Partition: int32(index), Leader: int32(leaderOf(index)), Replicas: all, ISR: all})
		}
		response.Topics = append(response.Topics, topic)
	}
}

// describeReplicas gives the synced bytes as a replica's size, so that a load's clock runs until the last follower has synced.
func describeReplicas(response *kmsg.DescribeLogDirsResponse) {
	sizes := map[string][]kmsg.DescribeLogDirsResponseDirTopicPartition{}
	for key := range replicas.Range {
		r := key.(*replica)
		sizes[r.Topic] = append(sizes[r.Topic], kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: r.Index, Size: r.synced.load()})
	}
	dir := kmsg.DescribeLogDirsResponseDir{Dir: *directory}
	for topic, partitions := range sizes {
		dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: topic, Partitions: partitions})
	}
	response.Dirs = []kmsg.DescribeLogDirsResponseDir{dir}
}
