package share

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/seglog"
)

const (
	// maxLetterBatchBytes is where a batch of dead letters is cut, unless one alone is larger.
	maxLetterBatchBytes = 256 << 10
	// letterOverheadBytes bounds a record's framing, with room for a codec that makes it larger.
	letterOverheadBytes = 128
)

// startLetters makes sure that the queue's dead letters are being written. The caller
// holds the queue's lock.
func (q *queue) startLetters() {
	if !q.writingLetters && len(q.owedLetters()) > 0 {
		q.writingLetters = true
		q.service.env.Scope.Go("dead-letters", q.writeLetters)
	}
}

func (q *queue) owedLetters() []window.Range {
	return slices.DeleteFunc(slices.Clone(q.window.Ranges()), func(r window.Range) bool { return r.State != window.Archiving })
}

// writeLetters takes three steps, each committed before the next: store the records as
// Archiving, write their letters, store them as Archived. So a crash may repeat a
// letter, but cannot drop one or leave one for a record that is delivered again.
// While the topic cannot take them the records wait, and hold back the start offset.
func (q *queue) writeLetters(t *sched.Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	complaint := ""
	for owed := q.owedLetters(); len(owed) > 0 && q.closed == nil && t.Err() == nil; owed = q.owedLetters() {
		w := q.snapshot()
		q.unlocked(func() {
			err := w.start(t.Now()).wait(t)
			if err == nil {
				err = q.sendLetters(t, owed)
			}
			if err == nil || t.Err() != nil {
				return
			}
			if err.Error() != complaint {
				complaint = err.Error()
				q.service.env.Logger.Warn("dead letters are waiting", "group", q.name.Group, "topic", q.name.Topic, "partition", q.name.Index, "reason", complaint)
			}
			_ = t.Sleep(retryDelay)
		})
	}
	q.writingLetters = false
}

// sendLetters writes the letters for some ranges, and archives those whose letters are
// committed. If the group has no dead-letter topic any more, it only archives.
func (q *queue) sendLetters(t *sched.Task, owed []window.Range) error {
	values := q.service.env.Image().GroupValues(q.key.Group)
	var failure error
	if name := config.DeadLetterTopic.Get(values); name != "" {
		target, err := q.service.letterTopic(t, name)
		if err != nil {
			return err
		}
		post := letterWriter{
			task: t, source: q, topicID: target.ID, target: event.Partition{Topic: name, Index: q.key.Partition % target.Partitions},
			roomBytes: q.service.env.MaxBatchBytes(target) - batch.HeaderBytes, copying: config.DeadLetterCopy.Get(values),
		}
		owed, failure = post.send(owed)
	}
	q.update(t.Now(), func() {
		for _, r := range owed {
			q.window.LettersDone(r.First, r.Last)
		}
	})
	return failure
}

// letterTopic finds a topic that takes dead letters.
func (s *Service) letterTopic(t *sched.Task, name string) (*meta.Topic, error) {
	image := s.env.Image()
	if prefix := config.DeadLetterPrefix.Get(image.Values()); !strings.HasPrefix(name, prefix) {
		return nil, fmt.Errorf("the name of topic %s must begin with %q; change %s", name, prefix, config.DeadLetterTopic.Name())
	}
	if image.Topic(name) == nil && config.DeadLetterAutoCreate.Get(image.Values()) {
		if err := s.env.CreateTopic(t, name, config.Overrides{}.With(config.Topic, config.DeadLettersAllowed.Name(), "true")); err != nil {
			return nil, err
		}
		image = s.env.Image()
	}
	topic := image.Topic(name)
	switch {
	case topic == nil:
		return nil, fmt.Errorf("topic %s does not exist; create it with %s=true", name, config.DeadLettersAllowed.Name())
	case !config.DeadLettersAllowed.Get(image.TopicValues(topic)):
		return nil, fmt.Errorf("topic %s takes no dead letters; set %s=true on it", name, config.DeadLettersAllowed.Name())
	}
	return topic, nil
}

// letterWriter writes one round of a queue's dead letters.
type letterWriter struct {
	task      *sched.Task
	source    *queue
	topicID   [16]byte
	target    event.Partition
	roomBytes int64 // for the records of one batch
	copying   bool

	// full are the batches that await sending. A scan stops for them, as it must not wait for another node.
	full    []letterBatch
	letters []batch.Record
	bytes   int64
	// writtenThrough is the source offset of the last letter that is committed.
	writtenThrough int64
	addedThrough   int64
	err            error
}

type letterBatch struct {
	letters []batch.Record
	through int64 // the source offset of the last
}

// send returns the part of owed whose letters are committed, and why that is not all.
func (w *letterWriter) send(owed []window.Range) ([]window.Range, error) {
	w.writtenThrough = -1
	readErr := w.addAll(owed)
	w.cut()
	w.flush()
	failure := cmp.Or(w.err, readErr)
	var done []window.Range
	for _, r := range owed {
		if failure != nil {
			r.Last = min(r.Last, w.writtenThrough)
		}
		if r.First <= r.Last {
			done = append(done, r)
			w.source.service.env.Observer.Emit(w.task.Now(), event.DeadLettered{SharePartition: w.source.name, ShareRange: r.Delivered(), Target: w.target})
		}
	}
	return done, failure
}

// addAll makes a letter for each offset but a transaction's marker. One whose record
// has left the log has only headers.
func (w *letterWriter) addAll(owed []window.Range) error {
	rest := slices.Clone(owed)
	// pass moves on to an offset, and reports whether that one is owed a letter.
	pass := func(offset int64) bool {
		for len(rest) > 0 && rest[0].First <= offset && w.err == nil {
			r := &rest[0]
			switch {
			case r.First > r.Last:
				rest = rest[1:]
			case r.First == offset:
				r.First++
				return true
			default:
				w.add(r, &batch.Record{Offset: r.First})
				r.First++
			}
		}
		return false
	}
	last := owed[len(owed)-1].Last
	next := owed[0].First // every offset before it has been passed
	visit := func(b batch.Batch) error {
		if b.BaseOffset() > last || len(w.full) > 0 {
			return seglog.ErrStop
		}
		if b.Control() {
			pass(b.BaseOffset())
			next = b.NextOffset()
		}
		if b.Control() || !w.copying {
			return nil
		}
		return b.Each(func(record *batch.Record) bool {
			if pass(record.Offset) {
				w.add(&rest[0], record)
			}
			next = max(next, record.Offset+1)
			return record.Offset < last && len(w.full) == 0
		})
	}
	for more := true; more && w.err == nil; w.flush() {
		if err := w.source.log.Scan(w.task, next, visit); err != nil {
			return err
		}
		more = len(w.full) > 0
	}
	pass(last + 1)
	return nil
}

func (w *letterWriter) add(r *window.Range, original *batch.Record) {
	reason := "Offset delivery count exceeded the threshold."
	if r.Rejected {
		reason = "Offset rejected by client."
	}
	header := func(name, value string) batch.Header {
		return batch.Header{Key: "__dlq.errors." + name, Value: []byte(value)}
	}
	name := w.source.name
	letter := batch.Record{Timestamp: w.task.Now().UnixMilli(), Headers: batch.NewHeaders(
		header("topic", name.Topic), header("partition", strconv.Itoa(int(name.Index))), header("offset", strconv.FormatInt(original.Offset, 10)),
		header("group", name.Group), header("delivery.count", strconv.Itoa(int(r.Deliveries))), header("message", reason),
	)}
	size := int64(len(letter.Headers)) + letterOverheadBytes
	// A copy that can never fit must not hold up the partition for ever.
	if copied := size + int64(len(original.Key)+len(original.Value)); copied <= w.roomBytes {
		letter.Key = slices.Clone(original.Key)
		letter.Value = slices.Clone(original.Value)
		size = copied
	}
	if w.bytes+size > min(w.roomBytes, maxLetterBatchBytes) {
		w.cut()
	}
	w.letters = append(w.letters, letter)
	w.bytes = w.bytes + size
	w.addedThrough = original.Offset
}

// cut ends the batch that is being filled.
func (w *letterWriter) cut() {
	if len(w.letters) > 0 {
		w.full = append(w.full, letterBatch{w.letters, w.addedThrough})
	}
	w.letters, w.bytes = nil, 0
}

func (w *letterWriter) flush() {
	for _, full := range w.full {
		if w.err != nil {
			break
		}
		err := w.source.service.env.Peers.Append(w.task, w.topicID, w.target.Index, batch.Build(batch.Anonymous, batch.None, full.letters...))
		if err != nil {
			w.err = fmt.Errorf("topic %s refuses them: %w", w.target.Topic, err)
		} else {
			w.writtenThrough = full.through
		}
	}
	w.full = nil
}
