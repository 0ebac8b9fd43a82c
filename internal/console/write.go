package console

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/kafka/partitioner"
)

const writeTimeout = 30 * time.Second

// NewRecord is a record to write. Without a partition it goes where Kafka's producer would put it.
type NewRecord struct {
	Partition *int32      `json:"partition"`
	Key       *Content    `json:"key"`
	Value     *Content    `json:"value"`
	Headers   []NewHeader `json:"headers"`
}

// NewHeader is a header to write.
type NewHeader struct {
	Key   string   `json:"key"`
	Value *Content `json:"value"`
}

// Content is bytes to write, given in one of two ways.
type Content struct {
	Text   *string `json:"text"`
	Base64 []byte  `json:"base64"`
}

// Receipt is where a record was written.
type Receipt struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

func (c *Content) bytes(field string) ([]byte, error) {
	switch {
	case c == nil:
		return nil, nil
	case (c.Text == nil) == (c.Base64 == nil):
		return nil, errcode.New(kerr.InvalidRequest, `%s needs either "text" or "base64"; for a null, leave it out`, field)
	case c.Text != nil:
		return []byte(*c.Text), nil
	}
	return c.Base64, nil
}

func (n NewRecord) encode(now time.Time) (record batch.Record, err error) {
	record.Timestamp = now.UnixMilli()
	record.Key, err = n.Key.bytes("the key")
	if err != nil {
		return record, err
	}
	record.Value, err = n.Value.bytes("the value")
	if err != nil {
		return record, err
	}
	headers := make([]batch.Header, len(n.Headers))
	for i, header := range n.Headers {
		headers[i].Key = header.Key
		headers[i].Value, err = header.Value.bytes(fmt.Sprintf("the value of header %.100q", header.Key))
		if err != nil {
			return record, err
		}
	}
	record.Headers = batch.NewHeaders(headers...)
	return record, nil
}

// Write appends a record with acks=all. It tries once, so it never writes twice.
func (c *Console) Write(ctx context.Context, topic string, wanted NewRecord) (Receipt, error) {
	if err := c.source.MayWrite(ctx); err != nil {
		return Receipt{}, err
	}
	record, err := wanted.encode(c.source.Now())
	if err != nil {
		return Receipt{}, err
	}
	q := newInquiry(ctx, c.source)
	md, described, err := q.topicMetadata(topic)
	if err != nil {
		return Receipt{}, err
	}
	p := partitionID{topic: topic}
	count := max(len(described.Partitions), 1)
	switch {
	case wanted.Partition != nil:
		p.index = *wanted.Partition
	case record.Key != nil:
		p.index = partitioner.ForKey(record.Key, count)
	default:
		p.index = rand.Int32N(int32(count))
	}
	leader, err := md.leader(p)
	if err != nil {
		return Receipt{}, err
	}
	response, err := askWithin[*kmsg.ProduceResponse](q, writeTimeout+askTimeout, leader, &kmsg.ProduceRequest{
		Version: 11, Acks: -1, TimeoutMillis: int32(writeTimeout.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{
			{Partition: p.index, Records: batch.Build(batch.Anonymous, batch.None, record)},
		}}},
	})
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = fmt.Errorf("node %d did not acknowledge the write", leader)
	}
	if err != nil {
		return Receipt{}, fmt.Errorf("%w; look whether the record is there before you write it again", err)
	}
	row := response.Topics[0].Partitions[0]
	if len(row.ErrorRecords) > 0 {
		row.ErrorMessage = row.ErrorRecords[0].ErrorMessage
	}
	return Receipt{Partition: p.index, Offset: row.BaseOffset}, refusal(row.ErrorCode, row.ErrorMessage, p.subject())
}
