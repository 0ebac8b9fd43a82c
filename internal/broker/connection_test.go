package broker_test

import (
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/sim/node"
)

// bareConn sends frames that no client would, and in any order.
type bareConn struct {
	*dataRig
	socket sys.Conn
}

func (r *dataRig) dial() bareConn {
	socket, err := r.node.Env(r.task).Dialer.Dial(r.task, r.node.Addr())
	r.ok(err)
	return bareConn{r, socket}
}

func frameOf(correlationID int32, version int16, request kmsg.Request) []byte {
	request.SetVersion(version)
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, correlationID)
}

func (c bareConn) send(frames ...[]byte)      { c.Helper(); c.ok(c.socket.Write(c.task, frames...)) }
func (c bareConn) Read(p []byte) (int, error) { return c.socket.Read(c.task, p) }

// expect reads the response to a request whose version is not flexible.
func (c bareConn) expect(correlationID int32) []byte {
	c.Helper()
	var header [2]int32
	c.ok(binary.Read(c, binary.BigEndian, &header))
	body := make([]byte, header[0]-4)
	_, err := io.ReadFull(c, body)
	if c.ok(err); header[1] != correlationID {
		c.Fatalf("request %d was answered, want %d", header[1], correlationID)
	}
	return body
}

func (c bareConn) expectClosed() {
	c.Helper()
	if n, err := c.Read(make([]byte, 1)); err == nil {
		c.Fatalf("read %d bytes from a connection that should be closed", n)
	}
}

func TestATooNewAPIVersionsIsAnsweredInVersionZero(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		c := r.dial()
		c.send([]byte("\x00\x00\x00\x0b\x00\x12\x00\x63\x00\x00\x00\x01\xff\xfe\xfd"), frameOf(2, 2, new(kmsg.ApiVersionsRequest)))
		if got := string(c.expect(1)); got != "\x00\x23\x00\x00\x00\x01\x00\x12\x00\x00\x00\x05" {
			r.Errorf("version 99 was answered with %q", got)
		}
		response := kmsg.ApiVersionsResponse{Version: 2}
		if r.ok(response.ReadFrom(c.expect(2))); response.ErrorCode != 0 || response.ApiKeys[0].MinVersion != 0 {
			r.Errorf("version 2 was answered with %+v", response)
		}
	})
}

func TestAClientThatMeantAnotherNodeIsToldToBootstrapAgain(t *testing.T) {
	withData(t, node.Options{Settings: map[string]string{"node.id": "7"}}, func(r *dataRig) {
		cluster := r.node.Broker.Image().ClusterID()
		for _, c := range []struct {
			name    string
			cluster *string
			node    int32
			want    *kerr.Error
		}{
			{"a bootstrap", nil, -1, nil},
			{"this node", &cluster, 7, nil},
			{"another node", &cluster, 8, kerr.RebootstrapRequired},
			{"another cluster", new("other"), 7, kerr.RebootstrapRequired},
			{"a cluster alone", &cluster, -1, kerr.InvalidRequest},
			{"a node alone", nil, 7, kerr.InvalidRequest},
		} {
			request := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1", ClusterID: c.cluster, NodeID: c.node}
			wantCode(t, c.name, r.do(request).(*kmsg.ApiVersionsResponse).ErrorCode, c.want)
		}
	})
}

func TestAcksZeroIsNotAnsweredAndItsFailureCloses(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		c := r.dial()
		c.send(frameOf(1, 7, r.produceRequest("t", 0, 0, "a")), frameOf(2, 1, new(kmsg.MetadataRequest)), frameOf(3, 7, r.produceRequest("t", 9, 0, "b")))
		c.expect(2)
		c.expectClosed()
		request := fetchFrom(0)
		request.MaxWaitMillis = 1000 // nothing is readable before its sync
		r.wantFetch(request, "0[0,1)=a")
	})
}

func TestPipelinedRequestsKeepTheirOrderAndShareSyncs(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		syncs := 0
		r.node.Disk.Hook = func(kind faultfs.Kind, _ string) error {
			if kind == faultfs.Sync {
				syncs++
			}
			return nil
		}
		create := kmsg.NewPtrCreateTopicsRequest()
		create.Topics = append(create.Topics, newTopic("new", 1, 1))
		frames := [][]byte{frameOf(0, 4, create), frameOf(1, 7, r.produceRequest("new", 0, -1, "x"))}
		for i, key := range strings.Split("abcde", "") {
			frames = append(frames, frameOf(int32(2+i), 7, r.produceRequest("t", 0, -1, key)))
		}
		c := r.dial()
		c.send(frames...)
		c.expect(0)
		for id := range int32(6) {
			response := kmsg.ProduceResponse{Version: 7}
			r.ok(response.ReadFrom(c.expect(1 + id)))
			wantCode(t, "a pipelined write", response.Topics[0].Partitions[0].ErrorCode, nil)
		}
		if r.wantFetch(fetchFrom(0), "0[0,5)=abcde"); syncs > 4 {
			r.Errorf("a topic and six writes took %d syncs", syncs)
		}
	})
}

func TestABadRequestClosesOnlyItsConnectionAfterEarlierAnswers(t *testing.T) {
	var log strings.Builder
	withData(t, node.Options{Log: &log}, func(r *dataRig) {
		for reason, frame := range map[string][]byte{
			"Produce v2 is not served": frameOf(2, 2, r.produceRequest("t", 0, 1, "old")),
			"API 999":                  []byte("\x00\x00\x00\x08\x03\xe7\x00\x00\x00\x00\x00\x02"),
			"socket.request.max.bytes": []byte("\x7f\xff\xff\xff"),
		} {
			c := r.dial()
			c.send(frameOf(1, 1, new(kmsg.MetadataRequest)), frame)
			c.expect(1)
			if c.expectClosed(); !strings.Contains(log.String(), reason) {
				r.Errorf("the log lacks %q: %s", reason, &log)
			}
		}
		r.wantFetch(fetchFrom(0), "0[0,0)=")
	})
}

func TestACommitCountsThoughItsClientHangsUpAtOnce(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.do(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}})
		for offset := range int64(20) {
			c := r.dial()
			r.ok(r.task.Sleep(time.Second))
			c.send(frameOf(1, 8, &kmsg.OffsetCommitRequest{Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
				{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}},
			}}))
			r.ok(c.socket.Close())
			r.ok(r.task.Sleep(time.Second))
			stored := r.do(&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1}}}).(*kmsg.OffsetFetchResponse).Groups[0]
			if len(stored.Topics) != 1 || stored.Topics[0].Partitions[0].Offset != offset {
				r.Fatalf("after a commit of %d, the group has %+v", offset, stored.Topics)
			}
		}
	})
}

func TestADisconnectEndsALongPoll(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		before := r.node.Process.Tasks()
		request := fetchFrom(0)
		request.MaxWaitMillis = 3_600_000
		c := r.dial()
		c.send(frameOf(1, 11, request))
		r.ok(r.task.Sleep(time.Second))
		during := r.node.Process.Tasks()
		r.ok(c.socket.Close())
		if r.ok(r.task.Sleep(time.Second)); r.node.Process.Tasks() != during-2 {
			r.Errorf("%d tasks before the poll, %d during it, %d after", before, during, r.node.Process.Tasks())
		}
	})
}

func TestAFetchThatOnlySeemsToHaveRecordsDoesNotOutliveItsClient(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.write(0, "a")
		request := fetchFrom(0, 1)
		request.MaxWaitMillis, request.Topics[0].Partitions[1].Partition = 3_600_000, 0 // the last mention counts
		c := r.dial()
		r.ok(r.task.Sleep(time.Second))
		connected := r.node.Process.Tasks()
		c.send(frameOf(1, 11, request))
		r.ok(r.task.Sleep(100 * time.Millisecond))
		r.ok(c.socket.Close())
		if r.ok(r.task.Sleep(time.Second)); r.node.Process.Tasks() != connected-2 {
			r.Errorf("%d tasks with the connection, and %d after it", connected, r.node.Process.Tasks())
		}
	})
}

func TestIdleConnectionsCloseButLongPollsDoNot(t *testing.T) {
	withData(t, node.Options{Settings: map[string]string{"connections.max.idle.ms": "2000"}}, func(r *dataRig) {
		idle, polling := r.dial(), r.dial()
		request := fetchFrom(0)
		request.MaxWaitMillis = 10_000
		polling.send(frameOf(1, 11, request))
		idle.expectClosed()
		polling.expect(1)
	})
}

func TestAStalledLargeRequestGivesItsMemoryBack(t *testing.T) {
	withData(t, node.Options{Settings: map[string]string{"queued.max.request.bytes": "150000"}}, func(r *dataRig) {
		large := r.produceRequest("t", 0, -1, strings.Repeat("k", 100_000))
		stalled := r.dial()
		stalled.send(frameOf(1, 7, large)[:5000])
		r.ok(r.task.Sleep(time.Second))
		r.wantToTake(0, func() { r.write(1, "small") })
		wantCode(t, "a large write", r.do(large).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, nil)
		stalled.expectClosed()
	})
}

func TestLargeRequestsInARowAreAllAnswered(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		request := &kmsg.FetchRequest{ForgottenTopics: []kmsg.FetchRequestForgottenTopic{{Partitions: make([]int32, 200_000)}}, SessionEpoch: -1}
		c := r.dial()
		r.task.Scope().Go("sender", func(task *sched.Task) {
			_ = c.socket.Write(task, frameOf(0, 7, request), frameOf(1, 7, request), frameOf(2, 7, request))
		})
		for id := range int32(3) {
			c.expect(id)
		}
	})
}

func TestASessionIsNotKeptForANameThatNoTopicCanHave(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		request := fetchFrom(0)
		request.SessionEpoch, request.Topics[0].Topic = 0, strings.Repeat("t", 250)
		if id := r.wantFetch(request, "0!3").SessionID; id != 0 {
			r.Errorf("session %d was opened", id)
		}
	})
}

func TestAWriteToAFullDiskNamesTheFile(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.write(0, "a")
		r.node.Disk.Hook = func(kind faultfs.Kind, _ string) error {
			if kind == faultfs.Write {
				return faultfs.ErrNoSpace
			}
			return nil
		}
		refused := r.do(r.produceRequest("t", 0, -1, "b")).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if wantCode(t, "the write", refused.ErrorCode, kerr.KafkaStorageError); !strings.Contains(*refused.ErrorMessage, "00000000000000000000.log") {
			r.Errorf("the message is %q", *refused.ErrorMessage)
		}
		r.node.Disk.Hook = nil
		r.write(0, "c")
		r.restart()
		r.wantFetch(fetchFrom(0), "0[0,2)=ac")
	})
}
