package broker_test

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

const (
	// letters are the keys of "t", one to a batch and four batches to a segment.
	letters           = "abcdefghijklmn"
	letterBatchBytes  = 70
	letterSegmentSize = 4*letterBatchBytes + 20

	secondSegment = "00000000000000000004.log"
	thirdSegment  = "00000000000000000008.log"
	// keyByte is where a batch has its key.
	keyByte = 66
)

var scrubOften = map[string]string{"weir.scrub.interval.ms": "5000"}

// damageRig is a cluster whose topic "t" holds letters, was written a while ago, and is led by node 1.
type damageRig struct {
	*clusterRig
	logged *strings.Builder
}

type damageOptions struct {
	seed            uint64
	nodes           int
	replicas        []int32
	settings, topic map[string]string
}

func withLetters(t *testing.T, o damageOptions, test func(damageRig)) {
	t.Helper()
	if o.replicas == nil {
		o.replicas = []int32{1, 2, 3}
	}
	logged := new(strings.Builder)
	options := node.Options{SegmentBytes: letterSegmentSize, Settings: o.settings, Log: logged}
	withMachinesIn(t, simhost.New(simhost.Jittery(o.seed+1)), max(o.nodes, 3), options, func(rig *clusterRig) {
		r := damageRig{rig, logged}
		r.ok(r.cluster.Start(r.task))
		r.ok(r.admin.CreateTopicOn(r.task, "t", [][]int32{o.replicas}, client.Properties(o.topic)))
		r.at(1).await(fmt.Sprintf("1@0 %v in sync %[1]v", o.replicas))
		r.write(0, strings.Split(letters, "")...)
		r.ok(r.task.Sleep(3 * time.Second))
		test(r)
	})
	if advice := regexp.MustCompile(`.*(backup|salvage).*`).FindString(logged.String()); advice != "" {
		t.Errorf("a node of a cluster logged: %s", advice)
	}
}

// file finds the one file, in a directory that begins with prefix, whose name matches a pattern.
func (r damageRig) file(id int32, prefix, pattern string) (name, content string) {
	r.Helper()
	r.machine(id).Disk.Files().Walk(func(candidate string, data []byte) {
		if matches, _ := path.Match(pattern, path.Base(candidate)); matches && strings.HasPrefix(candidate, prefix) && name == "" {
			name, content = candidate, string(data)
		}
	})
	if name == "" {
		r.Fatalf("node %d has no file %s in %s", id, pattern, prefix)
	}
	return name, content
}

// flip damages a byte of a file of "t", and returns what the file held.
func (r damageRig) flip(id int32, pattern string, position int64) (sound string) {
	r.Helper()
	return r.flipIn(id, "topics/t-", pattern, position)
}

func (r damageRig) flipIn(id int32, prefix, pattern string, position int64) (sound string) {
	r.Helper()
	name, sound := r.file(id, prefix, pattern)
	r.ok(r.machine(id).Disk.Files().FlipBit(name, 8*position+position%7))
	return sound
}

func (r damageRig) awaitFile(id int32, pattern, want string) {
	r.Helper()
	r.until(want, func() string {
		_, content := r.file(id, "topics/t-", pattern)
		return content
	})
}

// leader waits for "t" to have one, and connects to it.
func (r damageRig) leader() (id int32) {
	r.Helper()
	r.until("true", func() string {
		for _, n := range r.cluster.Nodes {
			if n.Broker != nil && n.Broker.Partitions("t")[0] != nil {
				id = n.ID
				return "true"
			}
		}
		return "no leader"
	})
	r.at(id)
	return id
}

// consume reads "t" to its end as a client does, trying again after each error. It returns the keys and all bytes.
func (r damageRig) consume(isolation int8) (keys, raw string) {
	r.Helper()
	var offset int64
	r.until("the end", func() string {
		r.leader()
		request := fetchFrom(offset)
		request.IsolationLevel = isolation
		part := r.do(request).(*kmsg.FetchResponse).Topics[0].Partitions[0]
		raw += string(part.RecordBatches)
		for data := part.RecordBatches; len(data) > 0; {
			b, rest, err := batch.Split(data)
			r.ok(err)
			r.ok(b.CheckCRC())
			r.ok(b.Each(func(record *batch.Record) bool {
				if !b.Control() {
					keys += string(record.Key)
				}
				return true
			}))
			offset, data = b.NextOffset(), rest
		}
		if part.ErrorCode == 0 && offset == part.HighWatermark {
			return "the end"
		}
		return fmt.Sprintf("offset %d and error %d", offset, part.ErrorCode)
	})
	return keys, raw
}

func (r damageRig) wantKeys(want string) {
	r.Helper()
	if keys, _ := r.consume(0); keys != want {
		r.Fatalf("a consumer read %q, want %q", keys, want)
	}
}

// integrity is what a node's metrics say.
func integrity(r *dataRig, n *node.Node) string {
	var scrape metrics.Scrape
	var text strings.Builder
	n.Broker.Collect(r.task, &scrape)
	_, err := scrape.WriteTo(&text)
	r.ok(err)
	value := func(series string) string {
		_, rest, _ := strings.Cut(text.String(), "\n"+series+" ")
		line, _, _ := strings.Cut(rest, "\n")
		return line
	}
	return fmt.Sprintf("damaged %s, patched %s, copied %s",
		value("weir_logs_damaged"), value(`weir_logs_mended_total{method="in_place"}`), value(`weir_logs_mended_total{method="copy"}`))
}

const (
	untouched    = "damaged 0, patched 0, copied 0"
	stillDamaged = "damaged 1, patched 0, copied 0"
	patchedOnce  = "damaged 0, patched 1, copied 0"
	copiedOnce   = "damaged 0, patched 0, copied 1"
)

func (r damageRig) awaitIntegrity(id int32, want string) {
	r.Helper()
	r.until(want, func() string { return integrity(r.dataRig, r.machine(id)) })
}

// crashAndFlip leaves damage that the node's next start meets.
func (r damageRig) crashAndFlip(id int32, pattern string) {
	r.Helper()
	r.ok(r.machine(id).Broker.Replicas("t")[0].Sync(r.task)) // or it would pass for a torn tail
	r.machine(id).Kill()
	r.flip(id, pattern, keyByte)
}

// wantWhole checks that a node has all of "t", also after a power cut, and that writes can do with its vote.
func (r damageRig) wantWhole(id int32, keys string) {
	r.Helper()
	r.machine(id).PowerOff()
	r.ok(r.machine(id).Start(r.task))
	r.machine(id%3 + 1).Kill()
	r.ok(r.task.Sleep(3 * time.Second))
	r.leader()
	r.write(0, "z")
	r.ok(r.task.Sleep(time.Second))
	if _, held, _ := strings.Cut(r.held(id), "="); held != keys+"z" {
		r.Fatalf("node %d holds %q, want %q", id, held, keys+"z")
	}
	r.awaitIntegrity(id, untouched)
}
