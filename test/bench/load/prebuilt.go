package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weirmq/weir/internal/base/batch"
)

// inFlight is the requests that a producer sends ahead of their responses, by default.
const inFlight = 5

// Prebuilt sends one batch over and over, and reads it back without decoding it, so that the client costs little more than its sockets.
// Each partition has a connection.
type Prebuilt struct {
	Partitions              int
	RecordBytes, BatchBytes int // before compression
	Codec                   batch.Codec
	TotalBytes              int
}

func build(recordBytes, batchBytes int, codec batch.Codec) batch.Batch {
	const overheadBytes = 10
	var records []batch.Record
	for _, value := range values(max(1, batchBytes/(recordBytes+overheadBytes)), recordBytes) {
		records = append(records, batch.Record{Timestamp: time.Now().UnixMilli(), Value: value})
	}
	return batch.Build(batch.Anonymous, codec, records...)
}

// Load writes and then reads a new topic in each round. Its megabytes are those of the records' values.
func (p Prebuilt) Load() Load {
	return InNewTopic(p.Partitions, func(ctx context.Context, broker Broker, topic *Topic) ([]Figure, error) {
		if err := awaitLeaders(ctx, topic); err != nil {
			return nil, err
		}
		records, write := p.Writer(ctx, topic)
		return writeAndRead(ctx, broker, topic, records*p.Partitions*p.RecordBytes, write, func() error { return Read(ctx, topic, records) })
	})
}

// awaitLeaders waits until each leader acts as one, which may come after metadata names it.
func awaitLeaders(ctx context.Context, topic *Topic) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for partition, leader := range topic.Leaders {
		c, err := dial(ctx, leader)
		if err != nil {
			return err
		}
		request := produceRequest(topic.Name, partition, build(0, 0, batch.None))
		for err = c.pipeline(request, 1); kerr.IsRetriable(err); err = c.pipeline(request, 1) {
			time.Sleep(PollInterval)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Writer builds the batch, and returns a function that writes so many records to each partition.
func (p Prebuilt) Writer(ctx context.Context, topic *Topic) (records int, write func() error) {
	one := build(p.RecordBytes, p.BatchBytes, p.Codec)
	requests := p.TotalBytes / p.Partitions / (int(one.Count()) * p.RecordBytes)
	return requests * int(one.Count()), func() error {
		return connectEach(ctx, topic.Leaders, func(c *conn, partition int) error {
			return c.pipeline(produceRequest(topic.Name, partition, one), requests)
		})
	}
}

// Read fetches so many records from the start of each partition.
func Read(ctx context.Context, topic *Topic, records int) error {
	return connectEach(ctx, topic.Leaders, func(c *conn, partition int) (err error) {
		for offset := int64(0); offset < int64(records) && err == nil; {
			if _, err = c.Write(fetchRequest(topic.Name, partition, offset)); err == nil {
				offset, err = c.fetched(offset)
			}
		}
		return err
	})
}

// fetched receives a Fetch response, and returns the offset after its last whole batch.
func (c *conn) fetched(offset int64) (int64, error) {
	response := kmsg.FetchResponse{Version: fetchVersion}
	if err := c.receive(&response); err != nil {
		return 0, err
	}
	part, from := response.Topics[0].Partitions[0], offset
	for rest := batch.Batch(part.RecordBatches); len(rest) >= batch.HeaderBytes && rest.Size() <= int64(len(rest)); rest = rest[rest.Size():] {
		if rest.BaseOffset() != offset {
			return 0, fmt.Errorf("offset %d came in place of %d", rest.BaseOffset(), offset)
		}
		offset = rest.NextOffset()
	}
	if offset == from {
		return 0, errors.Join(fmt.Errorf("nothing came from offset %d", from), kerr.ErrorForCode(part.ErrorCode))
	}
	return offset, nil
}

func connectEach(ctx context.Context, addresses []string, use func(c *conn, index int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for index, address := range addresses {
		group.Go(func() error {
			c, err := dial(ctx, address)
			if err != nil {
				return err
			}
			return use(c, index)
		})
	}
	return group.Wait()
}

func (c *conn) pipeline(request []byte, count int) error {
	_, err := c.produce(func(sent int) []byte {
		if sent == count {
			return nil
		}
		return request
	})
	return err
}

// produce sends Produce requests until next has none, and counts those acknowledged.
func (c *conn) produce(next func(sent int) []byte) (acknowledged int, err error) {
	for sent, more := 0, true; more || acknowledged < sent; {
		if more && sent-acknowledged < inFlight {
			request := next(sent)
			if more = request != nil; more {
				sent++
				_, err = c.Write(request)
			}
		} else {
			response := kmsg.ProduceResponse{Version: produceVersion}
			if err = c.receive(&response); err == nil {
				err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
			}
			acknowledged++
		}
		if err != nil {
			return 0, err
		}
	}
	return acknowledged, nil
}

// Scattered writes one record of 1 KiB in each request, from 16 connections that go round the partitions of one node.
func Scattered(partitions int, duration time.Duration) Load {
	const connections = 16
	return func(ctx context.Context, broker Broker) (Round, error) {
		topic, err := NewTopic(ctx, broker, partitions)
		if err != nil {
			return nil, err
		}
		one, requests := build(1024, 0, batch.None), make([][]byte, partitions)
		for partition := range requests {
			requests[partition] = produceRequest(topic.Name, partition, one)
		}
		return func(settle func() error) ([]Figure, error) {
			if err := settle(); err != nil {
				return nil, err
			}
			var total atomic.Int64
			began := time.Now()
			err := connectEach(ctx, slices.Repeat(topic.Leaders[:1], connections), func(c *conn, writer int) error {
				count, err := c.produce(func(sent int) []byte {
					if time.Since(began) > duration {
						return nil
					}
					return requests[(writer*partitions/connections+sent)%partitions]
				})
				total.Add(int64(count))
				return err
			})
			return []Figure{{"writes/s", float64(total.Load()) / time.Since(began).Seconds()}}, err
		}, topic.Touch(ctx)
	}
}
