//go:build linux

// Command floor does the least that a log on this machine must: it checks a batch's CRC, appends it to
// a file, and sends it back with sendfile. Among several nodes, a partition's leader forwards each batch to the
// others, and answers when it and one of them have synced. It serves the benchmark's producers and consumers and nothing else.
package main

import (
	"bufio"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	self      = flag.Int("node", 0, "this node's place in the two lists")
	nodeList  = flag.String("nodes", "", "each node's HOST:PORT for clients, with commas between")
	peerList  = flag.String("peers", "", "each node's HOST:PORT for the other nodes, with commas between")
	directory = flag.String("directory", "", "where the logs go")
	synced    = flag.Bool("sync", false, "sync before answering; requests in flight share a sync")

	nodes, peers []string
)

// The last versions with the plain header.
var versions = map[kmsg.Key]int16{
	kmsg.Produce: 8, kmsg.Fetch: 11, kmsg.ListOffsets: 5, kmsg.Metadata: 8, kmsg.CreateTopics: 4, kmsg.DeleteTopics: 3,
	kmsg.InitProducerID: 1, kmsg.DescribeLogDirs: 1, kmsg.ApiVersions: 2,
}

func main() {
	flag.Parse()
	nodes, peers = strings.Split(*nodeList, ","), strings.Split(*peerList, ",")
	if *nodeList == "" || *peerList == "" || len(nodes) != len(peers) || *self < 0 || *self >= len(nodes) {
		log.Fatal("-nodes and -peers must each have an address for every node, and -node must be a place in them, from 0")
	}
	// Peers first, so that a node that takes clients can also follow.
	go accept(listen(peers[*self]), func(conn *net.TCPConn) { follow(conn, *directory) })
	accept(listen(nodes[*self]), serve)
}

func listen(address string) *net.TCPListener {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	check(err)
	listener, err := net.ListenTCP("tcp", resolved)
	check(err)
	return listener
}

func accept(listener *net.TCPListener, serve func(*net.TCPConn)) {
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
	var appended []span
	switch request := request.(type) {
	case *kmsg.ProduceRequest:
		appended = produce(response.(*kmsg.ProduceResponse), request)
	case *kmsg.FetchRequest:
		return func() {
			if fetch(conn, correlation, request) != nil {
				_ = conn.Close() // a part of the response may have gone out
			}
		}
	case *kmsg.ListOffsetsRequest:
		listOffsets(response.(*kmsg.ListOffsetsResponse), request)
	case *kmsg.InitProducerIDRequest:
		response.(*kmsg.InitProducerIDResponse).ProducerID = 0 // any will do, since sequences are not checked
	case *kmsg.DescribeLogDirsRequest:
		describeReplicas(response.(*kmsg.DescribeLogDirsResponse))
	case *kmsg.ApiVersionsRequest:
		describeVersions(response.(*kmsg.ApiVersionsResponse), version)
	case *kmsg.MetadataRequest:
		describeTopics(response.(*kmsg.MetadataResponse), request)
	case *kmsg.CreateTopicsRequest:
		relay(frame)
		create(request.Topics[0].Topic, request.Topics[0].NumPartitions)
		response.(*kmsg.CreateTopicsResponse).Topics = []kmsg.CreateTopicsResponseTopic{{Topic: request.Topics[0].Topic}}
	case *kmsg.DeleteTopicsRequest:
		relay(frame)
		remove(request.TopicNames[0])
		response.(*kmsg.DeleteTopicsResponse).Topics = []kmsg.DeleteTopicsResponseTopic{{Topic: &request.TopicNames[0]}}
	default:
		check(fmt.Errorf("a %T is not served", request))
	}
	return func() {
		for _, batch := range appended {
			batch.log.committed.await(batch.end)
		}
		out := response.AppendTo(kbin.AppendInt32(make([]byte, 4, 256), correlation))
		binary.BigEndian.PutUint32(out, uint32(len(out)-4))
		_, _ = conn.Write(out) // the next read meets the same error
	}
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
