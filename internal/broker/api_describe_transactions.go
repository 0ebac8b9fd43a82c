package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

var _ = serve(0, 0, (*Broker).describeTransactions)

func (b *Broker) describeTransactions(t *sched.Task, _ *call, req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	described := map[string]bool{}
	for _, id := range req.TransactionalIDs {
		if described[id] {
			continue
		}
		described[id] = true
		x, err := b.transactions.Describe(t, id)
		row := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errcode.Of(err)}
		if err == nil {
			row.State, row.TimeoutMillis, row.StartTimestamp = x.State.String(), x.TimeoutMillis, x.StartedAtMillis
			row.ProducerID, row.ProducerEpoch = x.Producer.ID, x.Producer.Epoch
		}
		for targets := range x.ByTopic() {
			topic := kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: targets[0].Topic}
			for _, target := range targets {
				topic.Partitions = append(topic.Partitions, target.Index)
			}
			row.Topics = append(row.Topics, topic)
		}
		resp.TransactionStates = append(resp.TransactionStates, row)
	}
	return resp
}
