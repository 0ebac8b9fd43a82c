//go:build linux

// Command floor does the least that a log on this machine must: it checks a batch's CRC, appends it to
// a file, and sends it back with sendfile. It serves the benchmark's prebuilt requests and nothing else.
package main

import (
	"bufio"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	port      = flag.Int("port", 0, "the port on loopback")
	directory = flag.String("directory", "", "where the logs go")
	synced    = flag.Bool("sync", false, "sync before answering; requests in flight share a sync")
)

// The last versions with the plain header.
var versions = map[kmsg.Key]int16{kmsg.Produce: 8, kmsg.Fetch: 11, kmsg.Metadata: 8, kmsg.CreateTopics: 4, kmsg.DeleteTopics: 3, kmsg.ApiVersions: 2}

func main() {
	flag.Parse()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: *port})
	check(err)
	check(os.MkdirAll(*directory, 0o750))
	for {
		conn, err := listener.AcceptTCP()
		check(err)
		go serve(conn)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func serve(conn *net.TCPConn) {
	defer conn.Close()
	replies := make(chan func(), 32)
	defer close(replies)
	go func() {
		for reply := range replies {
			reply()
		}
	}()
	var frame []byte
	for in := bufio.NewReader(conn); ; {
		var size int32
		if binary.Read(in, binary.BigEndian, &size) != nil {
			return
		}
		frame = slices.Grow(frame[:0], int(size))[:size]
		if _, err := io.ReadFull(in, frame); err != nil {
			return
		}
		if reply := handle(conn, frame); *synced {
			replies <- reply
		} else {
			reply()
		}
	}
}

func handle(conn *net.TCPConn, frame []byte) (reply func()) {
	header := kbin.Reader{Src: frame}
	request, version, correlation := kmsg.RequestForKey(header.Int16()), header.Int16(), header.Int32()
	header.NullableString()
	request.SetVersion(min(version, versions[kmsg.Key(request.Key())]))
	if request.GetVersion() == version {
		check(request.ReadFrom(header.Src))
	}
	response := request.ResponseKind()
	// The records of a Fetch response are its last field, so they can follow it.
	send := func(recordBytes int) {
		out := response.AppendTo(kbin.AppendInt32(make([]byte, 4, 256), correlation))
		binary.BigEndian.PutUint32(out, uint32(len(out)-4+recordBytes))
		if recordBytes > 0 {
			binary.BigEndian.PutUint32(out[len(out)-4:], uint32(recordBytes))
		}
		_, _ = conn.Write(out) // the next read meets the same error
	}
	switch request := request.(type) {
	case *kmsg.ProduceRequest:
		topic := request.Topics[0]
		l := logOf(topic.Topic, topic.Partitions[0].Partition)
		end := l.append(topic.Partitions[0].Records)
		response.(*kmsg.ProduceResponse).Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Topic, Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}}
		return func() {
			if *synced {
				l.syncTo(end)
			}
			send(0)
		}
	case *kmsg.FetchRequest:
		topic, part := request.Topics[0], request.Topics[0].Partitions[0]
		response.(*kmsg.FetchResponse).Topics = []kmsg.FetchResponseTopic{{Topic: topic.Topic, Partitions: make([]kmsg.FetchResponseTopicPartition, 1)}}
		return func() {
			l := logOf(topic.Topic, part.Partition)
			position, length := l.find(part.FetchOffset, int64(part.PartitionMaxBytes))
			send(int(length))
			l.send(conn, position, length)
		}
	case *kmsg.ApiVersionsRequest:
		describeVersions(response.(*kmsg.ApiVersionsResponse), version)
	case *kmsg.MetadataRequest:
		describeTopics(response.(*kmsg.MetadataResponse), request)
	case *kmsg.CreateTopicsRequest:
		create(request.Topics[0].Topic, request.Topics[0].NumPartitions)
		response.(*kmsg.CreateTopicsResponse).Topics = []kmsg.CreateTopicsResponseTopic{{Topic: request.Topics[0].Topic}}
	case *kmsg.DeleteTopicsRequest:
		remove(request.TopicNames[0])
		response.(*kmsg.DeleteTopicsResponse).Topics = []kmsg.DeleteTopicsResponseTopic{{Topic: &request.TopicNames[0]}}
	default:
		check(fmt.Errorf("a %T is not served", request))
	}
	return func() { send(0) }
}

func describeVersions(response *kmsg.ApiVersionsResponse, asked int16) {
	if asked > response.Version {
		const unsupportedVersion = 35
		response.Version, response.ErrorCode = 0, unsupportedVersion
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.ApiVersions), MaxVersion: versions[kmsg.ApiVersions]}}
		return
	}
	for key, version := range versions {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MaxVersion: version})
	}
}

func describeTopics(response *kmsg.MetadataResponse, request *kmsg.MetadataRequest) {
	response.Brokers, response.ControllerID = []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: int32(*port)}}, 0
	for _, asked := range request.Topics {
		topic := kmsg.MetadataResponseTopic{Topic: asked.Topic}
		for index := range logsOf(*asked.Topic) {
			topic.Partitions = append(topic.Partitions, kmsg.MetadataResponseTopicPartition{Partition: int32(index), Replicas: []int32{0}, ISR: []int32{0}})
		}
		response.Topics = append(response.Topics, topic)
	}
}
