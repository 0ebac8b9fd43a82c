package broker_test

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/node"
)

// smallNode has pools of 16 MiB, and takes requests of 8 MiB and of 16,384 elements.
var smallNode = node.Options{MemoryBytes: 128 << 20}

func (r *dataRig) metric(series string) int {
	r.Helper()
	var scrape metrics.Scrape
	var text strings.Builder
	r.node.Broker.Collect(r.task, &scrape)
	_, err := scrape.WriteTo(&text)
	r.ok(err)
	found := regexp.MustCompile(`\n` + regexp.QuoteMeta(series) + ` (\d+)\n`).FindStringSubmatch(text.String())
	if found == nil {
		r.Fatalf("there is no %s in\n%s", series, &text)
	}
	return must(strconv.Atoi(found[1]))(r.T)
}

func (r *dataRig) wantMetric(series string, want int) {
	r.Helper()
	if got := r.metric(series); got != want {
		r.Errorf("%s is %d, want %d", series, got, want)
	}
}

func refusalsBy(limit string) string { return `weir_refusals_total{limit="` + limit + `"}` }

// sendAside writes in pieces with a pause after each, until the broker hangs up.
func (c bareConn) sendAside(data []byte, pieceBytes int, pause time.Duration) {
	c.task.Scope().Go("sender", func(task *sched.Task) {
		for rest := data; len(rest) > 0; rest = rest[min(pieceBytes, len(rest)):] {
			if c.socket.Write(task, rest[:min(pieceBytes, len(rest))]) != nil || task.Sleep(pause) != nil {
				return
			}
		}
	})
}

func (r *dataRig) largeWrite(size int) *kmsg.ProduceRequest {
	return r.produceRequest("t", 0, -1, strings.Repeat("k", size))
}

func (r *dataRig) wantWrittenWithin(most time.Duration, request *kmsg.ProduceRequest) {
	r.Helper()
	began := r.task.Now()
	wantCode(r.T, "the write", r.do(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, nil)
	if took := r.task.Now().Sub(began); took > most {
		r.Errorf("the write took %v, want at most %v", took, most)
	}
}

func TestADeclaredLengthAloneHoldsNothing(t *testing.T) {
	withData(t, smallNode, func(r *dataRig) {
		c := r.dial()
		c.send([]byte("\x00\x7f\xff\xff\x00\x00"))
		r.ok(r.task.Sleep(time.Second))
		r.wantMetric(`weir_request_memory_bytes{pool="receiving"}`, 0)
		c.expectClosed()
		r.wantMetric(refusalsBy("slow_request"), 1)
	})
}

func TestABacklogOfTricklersDelaysAWriteByAboutASecond(t *testing.T) {
	withData(t, smallNode, func(r *dataRig) {
		frame := frameOf(1, 7, r.largeWrite(1_000_000))
		for range 200 { // the lane holds 8
			r.dial().sendAside(frame, 5000, 500*time.Millisecond)
		}
		r.ok(r.task.Sleep(100 * time.Millisecond))
		r.wantMetric("weir_requests_waiting_for_memory", 192)
		r.wantWrittenWithin(50*time.Millisecond, r.largeWrite(50_000))
		r.wantWrittenWithin(1200*time.Millisecond, r.largeWrite(900_000))
	})
}

func TestSlowLinksWaitTheirTurnAndAreNotClosed(t *testing.T) {
	withData(t, smallNode, func(r *dataRig) {
		var senders []bareConn
		for i := range 20 {
			senders = append(senders, r.dial())
			senders[i].sendAside(frameOf(1, 7, r.largeWrite(600_000)), 70_000, 900*time.Millisecond)
		}
		for _, c := range senders {
			c.expect(1)
		}
		r.wantMetric(`weir_request_memory_bytes{pool="receiving"}`, 0)
	})
}

func TestAWriteParkedBehindALongPollGivesWay(t *testing.T) {
	withData(t, smallNode, func(r *dataRig) {
		poll := fetchFrom(0)
		poll.MaxWaitMillis, poll.MinBytes = 3_600_000, 1<<30
		for range 8 {
			r.dial().send(frameOf(1, 11, poll), frameOf(2, 7, r.largeWrite(600_000)))
		}
		r.wantWrittenWithin(1200*time.Millisecond, r.largeWrite(600_000))
	})
}

func TestTheLargestHoldersAreClosedAndALongPollIsNot(t *testing.T) {
	parked := fetchFrom(0)
	parked.MaxWaitMillis, parked.MinBytes = 3_600_000, 1<<30
	parked.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Partitions: make([]int32, 3000)}}
	described := &kmsg.DescribeConfigsRequest{IncludeDocumentation: true}
	for i := range 40 {
		described.Resources = append(described.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: strconv.Itoa(i) + strings.Repeat("g", 200)})
	}
	for name, frames := range map[string][]byte{
		"requests that are parked":    frameOf(1, 7, parked),
		"responses that are not read": bytes.Repeat(frameOf(1, 3, described), 20),
	} {
		withData(t, smallNode, func(r *dataRig) {
			poll := fetchFrom(0)
			poll.MaxWaitMillis = 60_000
			good := r.dial()
			good.send(frameOf(1, 11, poll))
			r.ok(r.task.Sleep(20 * time.Second))
			var bad []bareConn
			for i := range 40 {
				bad = append(bad, r.dial())
				bad[i].send(frames)
			}
			r.ok(r.task.Sleep(time.Second))
			if held, closed := r.metric(`weir_request_memory_bytes{pool="working"}`), r.metric(refusalsBy("working_memory")); held > 16<<20 || closed == 0 || closed == len(bad) {
				r.Errorf("%s hold %d bytes, and %d connections were closed", name, held, closed)
			}
			r.write(0, "a")
			good.expect(1)
			for _, c := range bad {
				_ = c.socket.Close()
			}
			r.ok(r.task.Sleep(time.Second))
			r.wantMetric(`weir_request_memory_bytes{pool="working"}`, 0)
		})
	}
}

func TestAResponseLargerThanItsPoolIsNeverEncoded(t *testing.T) {
	withData(t, smallNode, func(r *dataRig) {
		commit := &kmsg.OffsetCommitRequest{Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Metadata: new(strings.Repeat("m", 4000))}},
		}}}
		c := r.dial()
		c.send(frameOf(1, 5, commit), frameOf(2, 5, &kmsg.OffsetFetchRequest{Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: make([]int32, 10_000)}}}),
			frameOf(3, 5, commit))
		c.expect(1)
		c.expectClosed()
		r.ok(r.task.Sleep(time.Second))
		r.wantMetric(`weir_request_duration_seconds_count{api="OffsetCommit"}`, 1)
		r.wantMetric(refusalsBy("working_memory"), 1)
		r.wantMetric(`weir_response_bytes_total{api="OffsetFetch"}`, 0)
	})
}

func TestLimitsOnOneRequestFollowTheMemory(t *testing.T) {
	withData(t, smallNode, func(r *dataRig) {
		for _, frame := range [][]byte{
			[]byte("\x00\x80\x00\x01\x00\x00"), []byte("\x00\x04\x00\x01\x00\x03"),
			frameOf(1, 1, &kmsg.DescribeGroupsRequest{Groups: make([]string, 16_385)}),
		} {
			c := r.dial()
			c.send(frame)
			c.expectClosed()
		}
		r.wantMetric(refusalsBy("request_size"), 2)
		r.wantMetric(refusalsBy("request_elements"), 1)
	})
	withData(t, node.Options{MemoryBytes: 160 << 20}, func(r *dataRig) {
		for size, want := range map[int]*kerr.Error{9 << 20: nil, 10 << 20: kerr.MessageTooLarge} {
			request := r.produceRequest("t", 0, -1, "a")
			request.Topics[0].Partitions[0].Records = batch.Build(batch.Anonymous, batch.LZ4, batch.Record{Timestamp: -1, Value: make([]byte, size)})
			wantCode(t, "a batch that inflates far", r.do(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, want)
		}
		r.wantMetric(refusalsBy("decompressed_size"), 1)
	})
}

func TestAnAddressHasALimitOfItsOwn(t *testing.T) {
	err := node.Play(simhost.Options{Seed: 1}, node.Options{}, func(task *sched.Task, n *node.Node) {
		r := &dataRig{T: t, task: task, node: n, conn: n.Connect(task, "test")}
		set := func(name, value string) {
			r.Helper()
			response := r.do(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeBroker, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
			}}})
			wantCode(t, name, response.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode, nil)
		}
		served := func() bareConn {
			c := r.dial()
			c.send(frameOf(1, 1, new(kmsg.MetadataRequest)))
			c.expect(1)
			return c
		}
		set("max.connections.per.ip", "2")
		second := served()
		r.dial().expectClosed()
		set("max.connections.per.ip.overrides", "::1:0, "+second.socket.LocalAddr().Addr().String()+":3")
		served()
		r.dial().expectClosed()
		r.ok(second.socket.Close())
		r.ok(task.Sleep(time.Second))
		served()
		r.wantMetric(refusalsBy("connections_per_ip"), 2)
	})
	wantError(t, "the run", err, nil)
}

func TestInAFullTableASilentConnectionGivesWay(t *testing.T) {
	var log strings.Builder
	withData(t, node.Options{Settings: map[string]string{"max.connections": "4"}, Log: &log}, func(r *dataRig) {
		r.write(0, "a")
		var silent []bareConn
		for r.metric("weir_connections") < 4 {
			silent = append(silent, r.dial())
			r.ok(r.task.Sleep(time.Millisecond))
		}
		for range 100 {
			r.dial().expectClosed()
		}
		r.wantMetric(refusalsBy("connections"), 100)
		if lines := strings.Count(log.String(), "max.connections allows only 4"); lines != 30 {
			r.Errorf("%d refusals were logged", lines)
		}
		r.ok(r.task.Sleep(3 * time.Second))
		late := r.dial()
		late.send(frameOf(1, 1, new(kmsg.MetadataRequest)))
		late.expect(1)
		silent[0].expectClosed()
		r.write(0, "b")
	})
}
