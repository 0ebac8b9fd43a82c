package staterecord

import "github.com/twmb/franz-go/pkg/kmsg"

// Transactions is the Decoder of __transaction_state.
func Transactions(key, value []byte) (Record, error) {
	return decode(key, value, func(found Record) (object, error) {
		if found.Type != 0 {
			return nil, ErrUnknownType
		}
		var k kmsg.TxnMetadataKey
		err := k.ReadFrom(key)
		return object{"transactionalId", k.TransactionalID}, err
	}, func(Record) (object, error) {
		v := kmsg.NewTxnMetadataValue()
		err := v.ReadFrom(value)
		partitions := objects(v.Topics, func(topic kmsg.TxnMetadataValueTopic) object {
			return object{"topic", topic.Topic, "partitionIds", list(topic.Partitions)}
		})
		if v.State == kmsg.TransactionStateEmpty {
			partitions = nil
		}
		tagged := v.Version >= 1
		fields := object{"producerId", v.ProducerID}.
			with(tagged && v.PreviousProducerID != -1, "previousProducerId", v.PreviousProducerID).
			with(tagged && v.NextProducerID != -1, "nextProducerId", v.NextProducerID)
		return append(fields,
			"producerEpoch", v.ProducerEpoch, "transactionTimeoutMs", v.TimeoutMillis, "transactionStatus", v.State.String(),
			"transactionPartitions", partitions, "transactionLastUpdateTimestampMs", v.LastUpdateTimestamp,
			"transactionStartTimestampMs", v.StartTimestamp,
		).with(v.ClientTransactionVersion != 0, "clientTransactionVersion", v.ClientTransactionVersion), err
	})
}
