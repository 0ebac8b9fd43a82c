package partition_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/partition"
)

type silentReplicator struct{ partition.Replicator }

func (silentReplicator) Replicate(batch.Batch) {}

func TestAProducersFirstBatchIsNotOvertakenAtANewLeader(t *testing.T) {
	const delayed, expired = 1, 2
	withRig(t, 1, func(r *rig) {
		leader := r.Lead(1, silentReplicator{})
		for i, step := range []struct {
			producer int64
			sequence int32
			want     error
		}{
			{delayed, 1, kerr.NotEnoughReplicas},
			{delayed, 2, kerr.OutOfOrderSequenceNumber},
			{delayed, 0, nil},
			{delayed, 1, nil},
			{expired, 7, kerr.NotEnoughReplicas},
			{expired, 7, nil},
		} {
			b := batch.Build(batch.Producer{ID: step.producer, BaseSequence: step.sequence}, batch.None, record("k=v"))
			if _, err := leader.Append(r.task.Now(), b, partition.Guard{}); !errors.Is(err, step.want) {
				t.Errorf("step %d: got %v, want %v", i, err, step.want)
			}
		}
	})
}

func TestABatchThatWasTurnedAwayIsNotOvertaken(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		at := func(sequence int32) batch.Batch {
			return batch.Build(batch.Producer{ID: 1, BaseSequence: sequence}, batch.None, record("k=v"))
		}
		r.NoteAttempt(r.task.Now(), at(0))
		if _, err := r.Append(r.task.Now(), at(1), partition.Guard{}); !errors.Is(err, kerr.OutOfOrderSequenceNumber) {
			t.Errorf("the second batch gave %v", err)
		}
		for sequence := range int32(2) {
			_, err := r.Append(r.task.Now(), at(sequence), partition.Guard{})
			r.must(err)
		}
	})
}
