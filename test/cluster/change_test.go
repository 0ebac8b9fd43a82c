package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

func reassign(t *testing.T, broker *fixture.Broker, topic string, nodes ...int32) {
	t.Helper()
	var request kadm.AlterPartitionAssignmentsReq
	for partition := range int32(partitions) {
		request.Assign(topic, partition, nodes)
	}
	results, err := broker.Admin.AlterPartitionAssignments(fixture.Context(t), request)
	fixture.Must(t, errors.Join(err, results.Error()))
}

func commit(t *testing.T, broker *fixture.Broker, topic string) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 7, -1)
	fixture.Must(t, broker.Admin.CommitAllOffsets(fixture.Context(t), "billing", offsets))
}

func expectCommit(t *testing.T, broker *fixture.Broker, topic string) {
	t.Helper()
	// A new client, as the idle connections of an earlier one may lead to nodes that have since restarted.
	offsets, err := kadm.NewClient(broker.Client()).FetchOffsets(fixture.Context(t), "billing")
	fixture.Must(t, err)
	if got, _ := offsets.Lookup(topic, 0); got.At != 7 {
		t.Errorf("the commit is %+v, want offset 7", got)
	}
}

func TestOneNodeGrowsIntoAClusterThatOutlivesIt(t *testing.T) {
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "secret") // nodes need one where ACLs are on
	fixture.Must(t, os.WriteFile(secret, []byte("the secret of this test"), 0o600))
	server := weirproc.Start(t, "--cluster-secret-file", secret, "--set", "authorizer.class.name="+config.StandardAuthorizer, "--set", "super.users=User:ANONYMOUS")
	alone, ctx := fixture.Attach(t, server.Addr()), fixture.Context(t)
	topic := alone.CreateTopic(partitions)
	writer := startWriter(t, alone, topic)
	commit(t, alone, topic)
	users, err := alone.Admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "ann", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "secret"}})
	fixture.Must(t, errors.Join(err, users.Error()))
	acl := kadm.NewACLs().Allow("User:ann").AllowHosts("*").Topics(topic).Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral)
	_, err = alone.Admin.CreateACLs(ctx, acl)
	fixture.Must(t, err)
	before, err := alone.Admin.BrokerMetadata(ctx)
	fixture.Must(t, err)

	server.Kill() // its last records are still in the journal
	cluster := weirproc.Grow(server, 3)
	broker := fixture.Attach(t, cluster.Addr())
	writer.awaitProgress()
	reassign(t, broker, topic, 1, 2, 3)
	awaitReplicas(t, broker, 1, 2, 3)
	// The writer began with node 1 alone, and has had no reason to ask for the others.
	_, err = kmsg.NewPtrMetadataRequest().RequestWith(ctx, writer.client)
	fixture.Must(t, err)
	cluster.LoseDisk(1)

	// A new franz-go client can give up if it draws a dead bootstrap address twice running.
	broker = fixture.Attach(t, cluster.Node(2).Addr()+","+cluster.Node(3).Addr())
	writer.broker = broker
	writer.finish()
	expectCommit(t, broker, topic)
	after, err := broker.Admin.BrokerMetadata(ctx)
	if err != nil || after.Cluster != before.Cluster {
		t.Errorf("the cluster's id is %q (%v), and was %q", after.Cluster, err, before.Cluster)
	}
	if users, err := broker.Admin.DescribeUserSCRAMs(ctx); err != nil || len(users["ann"].CredInfos) != 1 {
		t.Errorf("the users are %v (%v)", users, err)
	}
	if found, err := broker.Admin.DescribeACLs(ctx, acl); err != nil || len(found) != 1 || len(found[0].Described) != 1 {
		t.Errorf("the ACLs are %v (%v)", found, err)
	}
}

// In the end no disk is left that took the first records.
func TestEachDiskIsLostInTurn(t *testing.T) {
	t.Parallel()
	cluster := weirproc.StartCluster(t, 3)
	broker := fixture.Attach(t, cluster.Addr())
	topic := broker.CreateTopic(partitions)
	writer := startWriter(t, broker, topic)
	commit(t, broker, topic)
	for id := 1; id <= 3; id++ {
		cluster.LoseDisk(id)
		writer.awaitProgress()
		cluster.Restart(id)
		awaitReplicas(t, broker, 1, 2, 3)
	}
	writer.finish()
	expectCommit(t, broker, topic)
}

func TestANodeIsAddedAndAnotherRemovedWhileServing(t *testing.T) {
	t.Parallel()
	cluster := weirproc.StartCluster(t, 3)
	broker, ctx := fixture.Attach(t, cluster.Addr()), fixture.Context(t)
	topic := broker.CreateTopic(partitions)
	writer := startWriter(t, broker, topic)
	commit(t, broker, topic)
	remove := func() error {
		response, err := (&kmsg.UnregisterBrokerRequest{BrokerID: 1}).RequestWith(ctx, broker.Client())
		fixture.Must(t, err)
		return kerr.ErrorForCode(response.ErrorCode)
	}
	if err := remove(); !errors.Is(err, kerr.InvalidReplicationFactor) {
		t.Fatalf("removing one of three nodes gave %v", err)
	}

	cluster.Add()
	fixture.Must(t, remove())
	awaitReplicas(t, broker, 2, 3, 4)
	fixture.Eventually(t, func() error {
		if !strings.Contains(cluster.Node(1).Log(), "has been removed") {
			return errors.New("node 1 has not said that it is removed")
		}
		return nil
	})
	cluster.Node(1).Stop()
	fixture.Eventually(t, func() error {
		request := kmsg.NewPtrDescribeClusterRequest()
		request.IncludeFencedBrokers = true
		response, err := request.RequestWith(ctx, broker.Client())
		if err == nil && slices.ContainsFunc(response.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return b.NodeID == 1 }) {
			return fmt.Errorf("the nodes are still %v", response.Brokers)
		}
		return err
	})
	// The new node has taken the old one's place in every majority.
	cluster.Node(2).Kill()
	// The first client may still take node 1 or 2 for the controller, and does not ask again after a failed dial.
	survivor := fixture.Attach(t, cluster.Node(3).Addr())
	awaitListed(t, survivor, 2)
	survivor.CreateTopic(1)
	writer.finish()
	expectCommit(t, survivor, topic)
}

// awaitListed waits until Metadata names so many nodes.
func awaitListed(t *testing.T, broker *fixture.Broker, count int) {
	t.Helper()
	fixture.Eventually(t, func() error {
		request := kmsg.NewPtrMetadataRequest()
		response, err := request.RequestWith(fixture.Context(t), broker.Client())
		if err == nil && len(response.Brokers) != count {
			return fmt.Errorf("the nodes are %v", response.Brokers)
		}
		return err
	})
}

func TestNoWriteFailsInARollingRestart(t *testing.T) {
	t.Parallel()
	cluster := weirproc.StartCluster(t, 3)
	broker := fixture.Attach(t, cluster.Addr())
	writer := startWriter(t, broker, broker.CreateTopic(partitions))
	for id := 1; id <= 3; id++ {
		cluster.Node(id).Stop()
		writer.awaitProgress()
		cluster.Restart(id)
		awaitReplicas(t, broker, 1, 2, 3)
	}
	writer.finish()
}
