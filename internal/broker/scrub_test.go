package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/sim/node"
)

func (r *dataRig) scrubbed() broker.Integrity {
	return must(r.node.Broker.IntegrityOf(r.task, r.node.Broker.NodeID()))(r.T)
}

func TestTheScrubOfOneNodeFindsDamageAndReadersThenStopThere(t *testing.T) {
	var logged strings.Builder
	withData(t, node.Options{Log: &logged}, func(r *dataRig) {
		r.write(0, "a", "b", "c")
		var segment string
		r.node.Disk.Files().Walk(func(name string, _ []byte) {
			if strings.HasPrefix(name, "topics/t-0") && strings.HasSuffix(name, ".log") {
				segment = name
			}
		})
		r.ok(r.node.Disk.Files().FlipBit(segment, 8*(letterBatchBytes+keyByte)))
		if got := integrity(r, r.node); got != untouched {
			t.Errorf("before the first pass, the metrics say %s", got)
		}
		r.ok(r.task.Sleep(11 * time.Minute))
		if got := integrity(r, r.node); got != stillDamaged || !strings.Contains(logged.String(), segment+" is damaged at byte 70") {
			t.Errorf("the metrics say %s, and the log:\n%s", got, &logged)
		}
		r.conn = r.node.Connect(r.task, "test")
		r.wantFetch(fetchFrom(0), "0[0,3)=a")
		r.wantFetch(fetchFrom(1), fmt.Sprint("0!", kerr.KafkaStorageError.Code))
	})
}

func TestTheScrubKeepsToItsRateAndSpendsNoTimeOnEmptyLogs(t *testing.T) {
	const megabytes = 6
	for rate, want := range map[int]string{0: "0 0 0", 1 << 20: "0 0 1", 4 << 20: "0 1 1"} {
		settings := map[string]string{"weir.scrub.bytes.per.second": fmt.Sprint(rate), "weir.scrub.interval.ms": "60000"}
		withData(t, node.Options{Settings: settings}, func(r *dataRig) {
			r.create("empty", 2000, nil)
			request := r.produceRequest("t", 0, -1)
			for range 2 * megabytes {
				request.Topics[0].Partitions[0].Records = batch.Build(batch.Anonymous, batch.None, batch.Record{Timestamp: r.task.Now().UnixMilli(), Value: make([]byte, 1<<19)})
				wantCode(t, "writing", r.do(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, nil)
			}
			var passes []string
			for _, at := range []time.Duration{61 * time.Second, 65 * time.Second, 68 * time.Second} {
				r.ok(r.task.Sleep(at - r.node.World.Elapsed()))
				passes = append(passes, fmt.Sprint(r.scrubbed().ScrubPasses))
			}
			if got := strings.Join(passes, " "); got != want || r.scrubbed().ScrubbedBytes>>20 != megabytes*r.scrubbed().ScrubPasses {
				t.Errorf("at %d bytes a second, the passes were %s, want %s: %+v", rate, got, want, r.scrubbed())
			}
		})
	}
}

func TestTheScrubDoesNotAlwaysBeginAtTheSameLog(t *testing.T) {
	withData(t, node.Options{Settings: scrubOften}, func(r *dataRig) {
		for partition := range int32(3) {
			r.write(partition, "a")
		}
		firsts := map[string]bool{}
		for range 12 {
			r.restart()
			var first string
			r.node.Disk.Hook = func(kind faultfs.Kind, name string) error {
				if kind == faultfs.Read && first == "" && strings.HasPrefix(name, "topics/t-") {
					first = name
				}
				return nil
			}
			r.ok(r.task.Sleep(6 * time.Second))
			r.node.Disk.Hook = nil
			firsts[first] = true
		}
		if len(firsts) != 3 {
			t.Errorf("the passes began at %v", firsts)
		}
	})
}
