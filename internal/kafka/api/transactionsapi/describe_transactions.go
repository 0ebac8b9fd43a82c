package transactionsapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var describeTransactionsAPI = api.Serve(0, 0, (*handlers).describeTransactions,
	api.Guarded("Describe on each transactional id, and on each topic that is to be listed", guardDescribeTransactions))

func (h *handlers) describeTransactions(t *sched.Task, _ api.Call, req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	ids, _ := api.Distinct(req.TransactionalIDs, api.Itself)
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	resp.TransactionStates = make([]kmsg.DescribeTransactionsResponseTransactionState, len(ids))
	api.Concurrently(t, len(ids), func(t *sched.Task, i int) { resp.TransactionStates[i] = h.describeTransaction(t, ids[i]) })
	return resp
}

func (h *handlers) describeTransaction(t *sched.Task, id string) kmsg.DescribeTransactionsResponseTransactionState {
	x, err := h.Transactions.Describe(t, id)
	row := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errcode.Of(err)}
	if err == nil {
		row.State = x.State.String()
		row.TimeoutMillis = x.TimeoutMillis
		row.StartTimestamp = x.StartedAtMillis
		row.ProducerID, row.ProducerEpoch = x.Producer.ID, x.Producer.Epoch
	}
	for targets := range x.ByTopic() {
		topic := kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: targets[0].Topic}
		for _, target := range targets {
			topic.Partitions = append(topic.Partitions, target.Index)
		}
		row.Topics = append(row.Topics, topic)
	}
	return row
}

func guardDescribeTransactions(a *api.Access, req *kmsg.DescribeTransactionsRequest) api.Ruling {
	denied := api.Withhold(&req.TransactionalIDs, func(id string) error {
		return a.Need(acl.Describe, acl.TransactionalID(id))
	}, func(id string, err error) kmsg.DescribeTransactionsResponseTransactionState {
		return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errcode.Of(err)}
	})
	return api.Amend(func(resp *kmsg.DescribeTransactionsResponse) {
		for i := range resp.TransactionStates {
			state := &resp.TransactionStates[i]
			state.Topics = slices.DeleteFunc(state.Topics, func(topic kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
				return !a.May(acl.Describe, acl.Topic(topic.Topic))
			})
		}
		resp.TransactionStates = append(resp.TransactionStates, denied...)
	})
}
