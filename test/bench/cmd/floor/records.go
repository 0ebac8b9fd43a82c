//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// span is a part of a log's file.
type span struct {
	log           *partitionLog
	position, end int64
}

// produce appends the request's batches, and returns what must be committed before the response is sent.
func produce(response *kmsg.ProduceResponse, request *kmsg.ProduceRequest) (appended []span) {
	for _, topic := range request.Topics {
		answer := kmsg.ProduceResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			l := logOf(topic.Topic, part.Partition)
			offset, end := l.append(part.Records)
			appended = append(appended, span{log: l, end: end})
			answer.Partitions = append(answer.Partitions, kmsg.ProduceResponseTopicPartition{Partition: part.Partition, BaseOffset: offset, LogAppendTime: -1})
		}
		response.Topics = append(response.Topics, answer)
	}
	return appended
}

// listOffsets serves a consumer that starts at the beginning, which is always offset 0.
func listOffsets(response *kmsg.ListOffsetsResponse, request *kmsg.ListOffsetsRequest) {
	const earliest = -2
	for _, topic := range request.Topics {
		answer := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			if part.Timestamp != earliest {
				check(fmt.Errorf("the offset for the timestamp %d is not served", part.Timestamp))
			}
			answer.Partitions = append(answer.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: part.Partition})
		}
		response.Topics = append(response.Topics, answer)
	}
}

// fetchResponse is a response without its records, which stay in their files.
type fetchResponse struct {
	encoded []byte
	records []span
	gaps    []int // where in encoded each of records belongs
}

// fetch answers once there are records, or the request's time is up.
func fetch(conn *net.TCPConn, correlation int32, request *kmsg.FetchRequest) error {
	deadline := time.Now().Add(time.Duration(request.MaxWaitMillis) * time.Millisecond)
	for {
		seen := commits.load()
		if response := findRecords(correlation, request); len(response.records) > 0 || !time.Now().Before(deadline) {
			return response.send(conn)
		}
		timer := time.AfterFunc(time.Until(deadline), commits.increment)
		commits.await(seen + 1)
		timer.Stop()
	}
}

// findRecords encodes version 11.
func findRecords(correlation int32, request *kmsg.FetchRequest) (response fetchResponse) {
	var recordBytes int64
	out := kbin.AppendInt32(make([]byte, 4, 256), correlation)
	out = append(out, make([]byte, 4+2+4)...) // no throttle, error or session
	out = kbin.AppendArrayLen(out, len(request.Topics))
	for _, topic := range request.Topics {
		out = kbin.AppendArrayLen(kbin.AppendString(out, topic.Topic), len(topic.Partitions))
		for _, part := range topic.Partitions {
			found, code, highWatermark := span{log: logOf(topic.Topic, part.Partition)}, int16(0), int64(0)
			if found.log == nil {
				code = kerr.UnknownTopicOrPartition.Code
			} else {
				found.position, found.end, highWatermark = found.log.find(part.FetchOffset, int64(part.PartitionMaxBytes))
			}
			out = kbin.AppendInt16(kbin.AppendInt32(out, part.Partition), code)
			out = kbin.AppendInt64(out, highWatermark)
			out = kbin.AppendInt64(out, highWatermark) // the last stable offset
			out = kbin.AppendInt64(out, 0)             // the log's start
			out = kbin.AppendArrayLen(out, 0)          // aborted transactions
			out = kbin.AppendInt32(out, -1)            // no preferred replica
			out = kbin.AppendInt32(out, int32(found.end-found.position))
			if found.end > found.position {
				response.records, response.gaps = append(response.records, found), append(response.gaps, len(out))
				recordBytes += found.end - found.position
			}
		}
	}
	binary.BigEndian.PutUint32(out, uint32(int64(len(out))-4+recordBytes))
	response.encoded = out
	return response
}

func (r fetchResponse) send(conn *net.TCPConn) (err error) {
	sent := 0
	for i, records := range r.records {
		if err := records.log.send(conn, r.encoded[sent:r.gaps[i]], records.position, records.end); err != nil {
			return err
		}
		sent = r.gaps[i]
	}
	if sent < len(r.encoded) {
		_, err = conn.Write(r.encoded[sent:])
	}
	return err
}
