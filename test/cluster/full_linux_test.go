package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

const diskBytes, bulkRecordBytes = 48 << 20, 256 << 10

// smallDisk is the root of a node's tmpfs.
type smallDisk string

func (d smallDisk) ballast() string { return filepath.Join(string(d), "ballast") }

// fill takes the last byte, as another program might.
func (d smallDisk) fill(t *testing.T) {
	t.Helper()
	if err := os.WriteFile(d.ballast(), make([]byte, diskBytes), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
}

func (d smallDisk) freeBytes(t *testing.T) int64 {
	t.Helper()
	var disk unix.Statfs_t
	fixture.Must(t, unix.Statfs(string(d), &disk))
	return int64(disk.Bavail) * disk.Bsize
}

func TestANodeThatStartsOnAFullDiskLeavesNoClientWaiting(t *testing.T) {
	t.Parallel()
	weirproc.WithOwnMounts(t, func() {
		cluster := weirproc.NewCluster(t, 3)
		full := cluster.Node(3)
		disk := smallDisk(full.MountDisk(diskBytes))
		full.ServeHTTP()
		cluster.RestartAll()
		broker, ctx := fixture.Attach(t, cluster.Addr()), fixture.Context(t)
		writer := startWriter(t, broker, broker.CreateTopic(partitions))

		// Another program takes the last byte, and also the reserve as soon as the node gives that up.
		full.Kill()
		fixture.Must(t, os.Truncate(filepath.Join(full.DataDir(), "weir.reserve"), 0))
		disk.fill(t)
		// Node 3 must store this before it can serve, and it does not fit into the last page of a file.
		const placementsOverAPage = 200
		late := broker.CreateTopic(placementsOverAPage)
		awaitReady := full.Launch()
		awaitStatus(t, full, "/healthz", http.StatusOK)
		time.Sleep(3 * time.Second) // for it to meet the others
		// It may serve or not, so long as clients are told which.
		other := broker.Client().SeedBrokers()[0]
		fixture.Eventually(t, func() error {
			answers, err := answersClients(ctx, full.Addr())
			if err != nil {
				return err
			}
			status, _, err := get(ctx, full, "/readyz")
			fixture.Must(t, err)
			metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, other)
			fixture.Must(t, err)
			isListed := slices.ContainsFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == 3 })
			t.Logf("node 3 answers clients: %v; it is listed: %v; /readyz gives %d", answers, isListed, status)
			if !answers && (isListed || status == http.StatusOK) {
				return fmt.Errorf("node 3 turns clients away, yet /readyz gives %d and the brokers are %v", status, metadata.Brokers)
			}
			return nil
		})
		writer.awaitProgress()
		startWriter(t, broker, late).finish()

		fixture.Must(t, os.Remove(disk.ballast()))
		awaitReady()
		awaitReplicas(t, broker, 1, 2, 3)
		writer.finish()
	})
}

// answersClients tells whether a node answers a request, or refuses or closes the connection. Silence is an error.
func answersClients(ctx context.Context, address string) (bool, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		defer conn.Close()
		err = conn.SetDeadline(time.Now().Add(5 * time.Second))
	}
	if err == nil {
		_, err = conn.Write(new(kmsg.RequestFormatter).AppendRequest(nil, new(kmsg.ApiVersionsRequest), 1))
	}
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 4))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return false, fmt.Errorf("%s accepts a connection, and leaves it unanswered", address)
	}
	return err == nil, nil
}

func TestAClusterWhoseDisksAreAllFullServesReadsAndCanBeFreed(t *testing.T) {
	t.Parallel()
	for fillName, fill := range map[string]func(*fullCluster){"producers": (*fullCluster).fillByWriting, "another program": (*fullCluster).fillFromOutside} {
		for freeName, free := range map[string]func(*fullCluster){"deletion": (*fullCluster).deleteBulk, "retention": (*fullCluster).expireBulk} {
			t.Run(fmt.Sprintf("filled by %s and freed by %s", fillName, freeName), func(t *testing.T) {
				t.Parallel()
				weirproc.WithOwnMounts(t, func() { fillAndFree(t, fill, free) })
			})
		}
	}
}

// fullCluster has a small disk for each node, and the topic bulk, which takes much of them.
type fullCluster struct {
	t      *testing.T
	broker *fixture.Broker
	disks  []smallDisk
	bulk   string
}

func fillAndFree(t *testing.T, fill, free func(*fullCluster)) {
	cluster := weirproc.NewCluster(t, 3, "--set", "log.retention.check.interval.ms=200")
	c := &fullCluster{t: t}
	for id := 1; id <= 3; id++ {
		c.disks = append(c.disks, smallDisk(cluster.Node(id).MountDisk(diskBytes)))
	}
	cluster.RestartAll()
	c.broker = fixture.Attach(t, cluster.Addr())
	c.bulk = c.broker.CreateTopic(1)
	kept := c.broker.CreateTopic(partitions)
	c.broker.Write(kept, "a", "b")
	commit(t, c.broker, kept)
	expectReads := func(want ...string) {
		t.Helper()
		// A stock consumer waits out the elections that follow a full disk or a restart.
		ctx, consumer := fixture.Context(t), promptClient(c.broker, kgo.ConsumeTopics(kept))
		defer consumer.Close()
		var got []string
		for len(got) < len(want) {
			fetches := consumer.PollFetches(ctx)
			fixture.Must(t, fetches.Err())
			got = append(got, fixture.Values(fetches.Records())...)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("read %q, want %q", got, want)
		}
		expectCommit(t, c.broker, kept)
	}

	fill(c)
	expectReads("a", "b")
	cluster.RestartAll()
	c.broker = fixture.Attach(t, cluster.Addr())
	expectReads("a", "b")

	free(c)
	fixture.Eventually(t, func() error {
		for i, disk := range c.disks {
			if free := disk.freeBytes(t); free < diskBytes/4 {
				return fmt.Errorf("node %d has only %d bytes free", i+1, free)
			}
		}
		return nil
	})
	c.broker.Write(kept, "c")
	expectReads("a", "b", "c")
	awaitReplicas(t, c.broker, 1, 2, 3)
}

func (c *fullCluster) bulkRecord() *kgo.Record {
	return &kgo.Record{Topic: c.bulk, Value: make([]byte, bulkRecordBytes)}
}

// fillByWriting writes until it is refused for want of room.
func (c *fullCluster) fillByWriting() {
	ctx, producer := fixture.Context(c.t), oneShotProducer(c.broker)
	for written := 0; written <= diskBytes; written += bulkRecordBytes {
		err := producer.ProduceSync(ctx, c.bulkRecord()).FirstErr()
		fixture.Must(c.t, ctx.Err())
		if err != nil && slices.ContainsFunc(c.disks, func(d smallDisk) bool { return d.freeBytes(c.t) < diskBytes/4 }) {
			return
		}
	}
	c.t.Fatal("the disks never refused a write for want of room")
}

func (c *fullCluster) fillFromOutside() {
	ctx, producer := fixture.Context(c.t), c.broker.Client(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	for written := 0; written < diskBytes/3; written += bulkRecordBytes {
		fixture.Must(c.t, producer.ProduceSync(ctx, c.bulkRecord()).FirstErr())
	}
	for _, disk := range c.disks {
		disk.fill(c.t)
	}
}

func (c *fullCluster) deleteBulk() {
	_, err := c.broker.Admin.DeleteTopic(fixture.Context(c.t), c.bulk)
	fixture.Must(c.t, err)
}

func (c *fullCluster) expireBulk() {
	responses, err := c.broker.Admin.AlterTopicConfigs(fixture.Context(c.t), []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}}, c.bulk)
	fixture.Must(c.t, err)
	fixture.Must(c.t, responses[0].Err)
}
