package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// openStates are those in which a transaction still holds back readers.
var openStates = []string{"Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"}

// TransactionList is a page of the open transactions, oldest first.
type TransactionList struct {
	Transactions []Transaction `json:"transactions"`
	Total        int           `json:"total"`
	Now          time.Time     `json:"now"`
	Problems     []Problem     `json:"problems"`
}

// Transaction is one that has not ended.
type Transaction struct {
	TransactionalID string            `json:"transactional_id"`
	State           string            `json:"state"`
	Coordinator     int32             `json:"coordinator"`
	ProducerID      int64             `json:"producer_id"`
	ProducerEpoch   int16             `json:"producer_epoch"`
	StartedAt       time.Time         `json:"started_at"`
	TimeoutMillis   int32             `json:"timeout_ms"`
	Topics          []TopicPartitions `json:"topics"`
}

// Transactions asks every node for its open transactions.
func (c *Console) Transactions(ctx context.Context, page Page) (TransactionList, error) {
	q := newInquiry(ctx, c.source)
	md, err := q.metadataOf()
	if err != nil {
		return TransactionList{}, err
	}
	ids := map[int32][]string{}
	broadcast(q, md.nodes, func() kmsg.Request {
		return &kmsg.ListTransactionsRequest{Version: 1, StateFilters: openStates, DurationFilterMillis: -1}
	}, func(node int32, response *kmsg.ListTransactionsResponse) error {
		for _, row := range response.TransactionStates {
			ids[node] = append(ids[node], row.TransactionalID)
		}
		return refusal(response.ErrorCode, nil, "the list of transactions")
	})

	var open []Transaction
	scatter(q, ids, func(some []string) kmsg.Request { return &kmsg.DescribeTransactionsRequest{TransactionalIDs: some} },
		func(node int32, response *kmsg.DescribeTransactionsResponse) error {
			for _, row := range response.TransactionStates {
				if row.ErrorCode != 0 {
					q.addProblem(node, refusal(row.ErrorCode, nil, fmt.Sprintf("transactional id %.300q", row.TransactionalID)))
				} else if slices.Contains(openStates, row.State) { // it may have ended since it was listed
					open = append(open, transactionOf(node, row))
				}
			}
			return nil
		})
	slices.SortFunc(open, func(a, b Transaction) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.TransactionalID, b.TransactionalID))
	})
	return TransactionList{Transactions: pageOf(open, page), Total: len(open), Now: c.source.Now().UTC(), Problems: q.sortedProblems()}, nil
}

func transactionOf(node int32, row kmsg.DescribeTransactionsResponseTransactionState) Transaction {
	x := Transaction{
		TransactionalID: row.TransactionalID, State: row.State, Coordinator: node, ProducerID: row.ProducerID, ProducerEpoch: row.ProducerEpoch,
		StartedAt: time.UnixMilli(row.StartTimestamp).UTC(), TimeoutMillis: row.TimeoutMillis, Topics: []TopicPartitions{},
	}
	for _, topic := range row.Topics {
		x.Topics = append(x.Topics, topicPartitions(topic.Topic, topic.Partitions))
	}
	return x
}
