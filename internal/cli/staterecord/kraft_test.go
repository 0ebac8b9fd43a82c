package staterecord

import (
	"encoding/hex"
	"testing"
)

func TestRemoteLogMetadataAsKafkaWritesIt(t *testing.T) {
	// From Kafka's RemoteLogMetadataSerde, for offsets 10 to 19 of orders-3.
	value, err := hex.DecodeString("010000076f726465727300000000000000010000000000000002000000030000000000000000040000000000000005000000" +
		"00000000000a00000000000000130000000100000000000003e800000000000007d00200000000000000000000000a0000000200000000")
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"type":"REMOTE_LOG_SEGMENT_METADATA_RECORD","version":0,"data":{"remoteLogSegmentId":` +
		`{"topicIdPartition":{"name":"orders","id":"AAAAAAAAAAEAAAAAAAAAAg","partition":3},"id":"AAAAAAAAAAQAAAAAAAAABQ"},` +
		`"startOffset":10,"endOffset":19,"brokerId":1,"maxTimestampMs":1000,"eventTimestampMs":2000,` +
		`"segmentLeaderEpochs":[{"leaderEpoch":0,"offset":10}],"segmentSizeInBytes":512,"customMetadata":null,"remoteLogSegmentState":0}}`
	if got, err := RemoteLogMetadata(value); string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for length := range value {
		if got, err := RemoteLogMetadata(value[:length]); err == nil {
			t.Errorf("its first %d bytes gave %s", length, got)
		}
	}
}
