package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/security/acl"
)

// accessTable is where ACLs are checked. Every request of a restricted caller passes
// its API's row on the way to the handler, and a node does not start if an API lacks one.
// TestEveryAPIIsGuarded wants a case for each row.
var accessTable = [kmsg.MaxKey + 1]accessRow{
	kmsg.ApiVersions:      open,
	kmsg.SASLHandshake:    open,
	kmsg.SASLAuthenticate: open,

	kmsg.Produce:              guarded("Write on each topic; for a transaction, Write on its id", guardProduce),
	kmsg.Fetch:                guarded("Read on each topic; as a replica, ClusterAction on the cluster instead", guardFetch),
	kmsg.ListOffsets:          guarded("Describe on each topic", guardListOffsets),
	kmsg.OffsetForLeaderEpoch: guarded("Describe on each topic, or ClusterAction on the cluster", guardOffsetForLeaderEpoch),
	kmsg.DeleteRecords:        guarded("Delete on each topic", guardDeleteRecords),
	kmsg.DescribeProducers:    guarded("Read on each topic", guardDescribeProducers),

	kmsg.Metadata:                guarded("Describe on each topic; to create a missing one, also Create on it or on the cluster", guardMetadata),
	kmsg.DescribeTopicPartitions: guarded("Describe on each topic", guardDescribeTopicPartitions),
	kmsg.CreateTopics:            guarded("Create on each topic or on the cluster; DescribeConfigs on a topic to be told its settings", guardCreateTopics),
	kmsg.CreatePartitions:        guarded("Alter on each topic", guardCreatePartitions),
	kmsg.DeleteTopics:            guarded("Delete on each topic or on the cluster", guardDeleteTopics),

	kmsg.DescribeCluster:         guarded("Nothing; Describe on the cluster to be told the authorized operations", guardDescribeCluster),
	kmsg.DescribeConfigs:         guarded("DescribeConfigs on each topic or group; for a broker, on the cluster", guardDescribeConfigs),
	kmsg.AlterConfigs:            guarded("AlterConfigs on each topic or group; for a broker, on the cluster", guardAlterConfigs),
	kmsg.IncrementalAlterConfigs: guarded("AlterConfigs on each topic or group; for a broker, on the cluster", guardIncrementalAlterConfigs),
	kmsg.ListConfigResources:     onCluster("DescribeConfigs on the cluster", acl.DescribeConfigs, refuseListConfigResources),
	kmsg.DescribeLogDirs:         onCluster("Describe on the cluster", acl.Describe, refuseDescribeLogDirs),
	kmsg.DescribeClientQuotas:    onCluster("DescribeConfigs on the cluster", acl.DescribeConfigs, refuseDescribeClientQuotas),

	kmsg.AlterPartitionAssignments:  onCluster("Alter on the cluster", acl.Alter, refuseReassignments),
	kmsg.ListPartitionReassignments: onCluster("Describe on the cluster", acl.Describe, refuseListReassignments),
	kmsg.ElectLeaders:               onCluster("Alter on the cluster", acl.Alter, refuseElections),
	kmsg.UnregisterBroker:           onCluster("Alter on the cluster", acl.Alter, refuseUnregister),

	kmsg.DescribeACLs:                 onCluster("Describe on the cluster", acl.Describe, refuseDescribeACLs),
	kmsg.CreateACLs:                   onCluster("Alter on the cluster", acl.Alter, refuseCreateACLs),
	kmsg.DeleteACLs:                   onCluster("Alter on the cluster", acl.Alter, refuseDeleteACLs),
	kmsg.DescribeUserSCRAMCredentials: onCluster("Describe on the cluster", acl.Describe, refuseDescribeUsers),
	kmsg.AlterUserSCRAMCredentials:    onCluster("Alter on the cluster", acl.Alter, refuseAlterUsers),

	kmsg.FindCoordinator:        guarded("Describe on each group or transactional id; for share state, ClusterAction on the cluster", guardFindCoordinator),
	kmsg.JoinGroup:              guarded("Read on the group", guardJoinGroup),
	kmsg.SyncGroup:              guarded("Read on the group", guardSyncGroup),
	kmsg.Heartbeat:              guarded("Read on the group", guardHeartbeat),
	kmsg.LeaveGroup:             guarded("Read on the group", guardLeaveGroup),
	kmsg.ConsumerGroupHeartbeat: guarded("Read on the group, and Describe on every topic that it names", guardConsumerGroupHeartbeat),
	kmsg.ListGroups:             guarded("Describe on each group or on the cluster", guardListGroups),
	kmsg.DescribeGroups:         guarded("Describe on each group", guardDescribeGroups),
	kmsg.ConsumerGroupDescribe:  guarded("Describe on each group, and on every topic that it has assigned", guardConsumerGroupDescribe),
	kmsg.DeleteGroups:           guarded("Delete on each group", guardDeleteGroups),
	kmsg.OffsetCommit:           guarded("Read on the group, and on each topic", guardOffsetCommit),
	kmsg.OffsetFetch:            guarded("Describe on each group, and on each topic", guardOffsetFetch),
	kmsg.OffsetDelete:           guarded("Delete on the group, and Read on each topic", guardOffsetDelete),

	kmsg.InitProducerID:       guarded("Write on the transactional id; without one, Write on some topic or IdempotentWrite on the cluster", guardInitProducerID),
	kmsg.AddPartitionsToTxn:   guarded("Write on the transactional id, and on every topic; from v4, ClusterAction on the cluster instead", guardAddPartitionsToTxn),
	kmsg.AddOffsetsToTxn:      guarded("Write on the transactional id, and Read on the group", guardAddOffsetsToTxn),
	kmsg.TxnOffsetCommit:      guarded("Write on the transactional id, and Read on the group and on each topic", guardTxnOffsetCommit),
	kmsg.EndTxn:               guarded("Write on the transactional id", guardEndTxn),
	kmsg.WriteTxnMarkers:      guarded("Alter or ClusterAction on the cluster", guardWriteTxnMarkers),
	kmsg.DescribeTransactions: guarded("Describe on each transactional id, and on each topic that is to be listed", guardDescribeTransactions),
	kmsg.ListTransactions:     guarded("Describe on each transactional id", guardListTransactions),

	kmsg.ShareGroupHeartbeat:       guarded("Read on the group, and Describe on every topic that it names", guardShareGroupHeartbeat),
	kmsg.ShareGroupDescribe:        guarded("Describe on each group, and on every topic that it has assigned", guardShareGroupDescribe),
	kmsg.ShareFetch:                guarded("Read on the group, and on each topic", guardShareFetch),
	kmsg.ShareAcknowledge:          guarded("Read on the group, and on each topic", guardShareAcknowledge),
	kmsg.DescribeShareGroupOffsets: guarded("Describe on each group, and on each topic", guardDescribeShareGroupOffsets),
	kmsg.AlterShareGroupOffsets:    guarded("Read on the group, and on each topic", guardAlterShareGroupOffsets),
	kmsg.DeleteShareGroupOffsets:   guarded("Delete on the group, and Read on each topic", guardDeleteShareGroupOffsets),
}
