package client

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// SetRequestTimeout replaces the 30 s for which the admin waits on one broker.
func (a *Admin) SetRequestTimeout(timeout time.Duration) {
	defer a.enter()()
	a.network.requestTimeout = timeout
}

// Describe returns some broker's view of the cluster and of every topic.
func (a *Admin) Describe(t *sched.Task) (view *kmsg.MetadataResponse, err error) {
	err = a.do(t, func() error {
		view, err = ask[*kmsg.MetadataResponse](&a.base, t, kmsg.NewPtrMetadataRequest())
		return err
	})
	return view, err
}

// GroupCoordinator returns the address of the broker that is said to coordinate a group.
func (a *Admin) GroupCoordinator(t *sched.Task, group string) (string, error) {
	return a.findCoordinator(t, groupKey(group))
}

// TransactionCoordinator is GroupCoordinator for a transactional id.
func (a *Admin) TransactionCoordinator(t *sched.Task, id string) (string, error) {
	return a.findCoordinator(t, transactionKey(id))
}

// ShareCoordinator is GroupCoordinator for the state of a share group's partition.
func (a *Admin) ShareCoordinator(t *sched.Task, group string, topicID [16]byte, index int32) (string, error) {
	const shareStateKind = 2
	return a.findCoordinator(t, coordinated{shareStateKind, fmt.Sprintf("%s:%s:%d", group, base64.RawURLEncoding.EncodeToString(topicID[:]), index)})
}

func (a *Admin) findCoordinator(t *sched.Task, of coordinated) (address string, err error) {
	err = a.do(t, func() error {
		delete(a.coordinators, of)
		_, err := a.coordinator(t, of)
		address = a.coordinators[of]
		return err
	})
	return address, err
}

// Reassign starts to move a partition to some nodes. Nil cancels a move.
func (a *Admin) Reassign(t *sched.Task, p Partition, nodes []int32) error {
	return alter(a, t, nil, func() kmsg.Request {
		request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: p.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: p.Index, Replicas: nodes}},
		}}
		return request
	}, func(response *kmsg.AlterPartitionAssignmentsResponse) error {
		err := refusal(response.ErrorCode, response.ErrorMessage)
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				err = cmp.Or(err, refusal(result.ErrorCode, result.ErrorMessage))
			}
		}
		return err
	})
}

// Unregister removes a node from the cluster.
func (a *Admin) Unregister(t *sched.Task, id int32) error {
	return alter(a, t, kerr.BrokerIDNotRegistered, func() kmsg.Request { return &kmsg.UnregisterBrokerRequest{BrokerID: id} },
		func(response *kmsg.UnregisterBrokerResponse) error {
			return refusal(response.ErrorCode, response.ErrorMessage)
		})
}
