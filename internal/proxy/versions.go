package proxy

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/kafka/conn"
)

// betweenNodes are the requests that only brokers and controllers send. Some carry addresses, and no client needs any.
var betweenNodes = []kmsg.Key{
	kmsg.LeaderAndISR, kmsg.StopReplica, kmsg.UpdateMetadata, kmsg.ControlledShutdown,
	kmsg.Vote, kmsg.BeginQuorumEpoch, kmsg.EndQuorumEpoch, kmsg.FetchSnapshot, kmsg.UpdateRaftVoter,
	kmsg.AlterPartition, kmsg.Envelope, kmsg.BrokerRegistration, kmsg.BrokerHeartbeat, kmsg.AllocateProducerIDs,
	kmsg.ControllerRegistration, kmsg.AssignReplicasToDirs,
}

// maxVersionOf is the highest that the proxy passes on, or -1 if it passes on none.
func maxVersionOf(key kmsg.Key) int16 {
	const lastWithoutControllers = 1 // a later DescribeQuorum lists their addresses
	request := key.Request()
	switch {
	case request == nil || slices.Contains(betweenNodes, key):
		return -1
	case key == kmsg.DescribeQuorum:
		return lastWithoutControllers
	default:
		return request.MaxVersion()
	}
}

// relayedAPIs are all pipelined, as it is for the broker to keep their order.
func relayedAPIs() (apis []conn.API) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if highest := maxVersionOf(key); highest >= 0 {
			apis = append(apis, conn.API{Key: key, MaxVersion: highest, IsPipelined: true})
		}
	}
	return apis
}

// narrowVersions leaves on offer only what the proxy can read.
func narrowVersions(response *kmsg.ApiVersionsResponse) {
	for i := range response.ApiKeys {
		api := &response.ApiKeys[i]
		api.MaxVersion = min(api.MaxVersion, maxVersionOf(kmsg.Key(api.ApiKey)))
	}
	response.ApiKeys = slices.DeleteFunc(response.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.MaxVersion < max(api.MinVersion, 0)
	})
}
