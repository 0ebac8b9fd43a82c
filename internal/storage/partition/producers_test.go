package partition_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
)

func (r *rig) wantSequence(epoch int16, sequence int32, wantOffset int64, wantErr error) {
	r.Helper()
	receipt, err := r.tryWrite(batch.Producer{ID: 7, Epoch: epoch, BaseSequence: sequence}, record("k=v"))
	if !errors.Is(err, wantErr) || err == nil && receipt.FirstOffset != wantOffset {
		r.Fatalf("epoch %d, sequence %d: offset %d, error %v; want %d, %v", epoch, sequence, receipt.FirstOffset, err, wantOffset, wantErr)
	}
}

func TestTheWindowOfFiveSurvivesEveryKindOfRestart(t *testing.T) {
	for name, restart := range map[string]func(*rig){
		"none":             func(*rig) {},
		"kill":             (*rig).restart,
		"checkpoint":       func(r *rig) { r.checkpoint(); r.restart() },
		"records are gone": func(r *rig) { _, err := r.DeleteRecords(r.task, -1); r.must(err); r.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, 1, func(r *rig) {
				for sequence := range int32(6) {
					r.wantSequence(0, sequence, int64(sequence), nil)
				}
				restart(r)
				for sequence := int32(1); sequence < 6; sequence++ {
					r.wantSequence(0, sequence, int64(sequence), nil)
				}
				r.wantSequence(0, 0, 0, kerr.OutOfOrderSequenceNumber)
				r.wantSequence(0, 7, 0, kerr.OutOfOrderSequenceNumber)
				r.wantSequence(0, 6, 6, nil)
			})
		})
	}
}

func TestEpochsAndExpiry(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.wantSequence(1, math.MaxInt32, 0, nil) // unknown, so any sequence
		r.wantSequence(1, 0, 1, nil)
		r.wantSequence(2, 1, 0, kerr.OutOfOrderSequenceNumber)
		r.wantSequence(2, 0, 2, nil)
		r.wantSequence(1, 0, 0, kerr.InvalidProducerEpoch)
		r.ExpireProducers(r.task.Now().Add(-time.Hour))
		r.wantSequence(2, 9, 0, kerr.OutOfOrderSequenceNumber)
		r.ExpireProducers(r.task.Now())
		r.wantSequence(2, 9, 3, nil)
	})
}

func TestAMarkerVoidsAGuardTakenBeforeIt(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		writer := batch.Producer{ID: 7, Transactional: true}
		guard, needed := r.Guard(r.task.Now(), writer, false)
		r.endTransaction(7, 0, false)
		_, err := r.Produce(r.task.Now(), batch.Build(writer, batch.None, record("late=1")), guard)
		if !needed || !errors.Is(err, kerr.InvalidTxnState) || r.Bounds().Stable != 1 {
			r.Errorf("needed %v, error %v, bounds %+v", needed, err, r.Bounds())
		}
	})
}

func TestTheEndOfAnEpoch(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		want := func(epoch, wantEpoch int32, wantEnd int64) {
			r.Helper()
			if found, end := r.EndOfEpoch(epoch); found != wantEpoch || end != wantEnd {
				r.Errorf("epoch %d ends at %d in epoch %d, want %d in %d", epoch, end, found, wantEnd, wantEpoch)
			}
		}
		r.fill(5)
		r.restart()
		r.fill(5)
		r.restart()
		r.restart()
		want(0, 0, 5)
		want(2, 1, 10) // it wrote nothing
		want(3, 3, 10)
		want(4, -1, -1)
		_, err := r.DeleteRecords(r.task, 7)
		r.must(err)
		want(0, 0, 7)
	})
}
