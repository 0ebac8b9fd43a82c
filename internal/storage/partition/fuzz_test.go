package partition_test

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math"
	"path"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// writeHistory leaves every kind of file, with batches before and after the checkpoint.
func (r *rig) writeHistory() {
	for producer := range int64(2) {
		_, err := r.tryWrite(batch.Producer{ID: producer, Transactional: true}, record("in=transaction"))
		r.must(err)
		r.fill(3)
		r.endTransaction(producer, 0, producer == 1)
	}
	_, err := r.tryWrite(batch.Producer{ID: 2, Transactional: true}, record("still=open"))
	r.must(err)
	r.checkpoint()
	r.endTransaction(2, 0, false)
	r.fill(3)
}

// forgeChecksums makes a file's checksums fit it, so that its content reaches the code behind them.
func forgeChecksums(name string, data []byte) {
	const checksumBytes, batchChecksumAt, indexRowBytes, abortedRowBytes = 4, 17, 28, 36
	sum := func(covered []byte) uint32 { return crc32.Checksum(covered, crc32.MakeTable(crc32.Castagnoli)) }
	rowBytes := len(data)
	switch path.Ext(name) {
	case seglog.DataSuffix:
		for b, rest, err := batch.Split(data); err == nil; b, rest, err = batch.Split(rest) {
			binary.BigEndian.PutUint32(b[batchChecksumAt:], sum(b[batchChecksumAt+checksumBytes:]))
		}
		return
	case seglog.IndexSuffix:
		rowBytes = indexRowBytes
	case seglog.AbortedSuffix:
		rowBytes = abortedRowBytes
	}
	for ; rowBytes >= checksumBytes && len(data) >= rowBytes; data = data[rowBytes:] {
		binary.BigEndian.PutUint32(data[rowBytes-checksumBytes:], sum(data[:rowBytes-checksumBytes]))
	}
}

// FuzzStoredFiles overwrites part of a segment, an index or a checkpoint. The partition
// must refuse to open or answer every call, with no panic and no endless loop. Unless
// the checksums were forged too, it serves no record that was not written.
func FuzzStoredFiles(f *testing.F) {
	for file := range uint8(8) {
		for _, forged := range []bool{false, true} {
			f.Add(file, uint16(20), []byte{0xff, 1}, false, forged)
			f.Add(file, uint16(70), []byte{}, true, forged)
		}
	}
	f.Fuzz(func(t *testing.T, file uint8, position uint16, patch []byte, cut, forged bool) {
		withRig(t, 1, func(r *rig) {
			r.writeHistory()
			written := r.values()
			r.kill()
			names := slices.Sorted(maps.Keys(r.files("")))
			name := path.Base(names[int(file)%len(names)])
			r.edit(name, func(data []byte) []byte {
				at := int(position) % (len(data) + 1)
				rest := data[min(at+len(patch), len(data)):]
				if cut {
					rest = nil
				}
				if data = slices.Concat(data[:at], patch, rest); forged {
					forgeChecksums(name, data)
				}
				return data
			})
			if r.open() != nil {
				return
			}
			for offset, value := range r.values() {
				if !forged && value != written[offset] {
					t.Errorf("with %s damaged, offset %d holds %q and held %q", name, offset, value, written[offset])
				}
			}
			r.useEveryWay()
		})
	})
}

// values gives the records up to the first that cannot be read.
func (r *rig) values() map[int64]string {
	found := map[int64]string{}
	_ = r.Scan(r.task, 0, func(b batch.Batch) error {
		return b.Each(func(record *batch.Record) bool {
			found[record.Offset] = string(record.Value)
			return true
		})
	})
	return found
}

// useEveryWay ignores errors, which are a fair answer to damage.
func (r *rig) useEveryWay() {
	for offset := range int64(20) {
		for _, maxBytes := range []int64{1, math.MaxInt32} {
			if fetched, err := r.Read(partition.ReadRequest{Offset: offset, MaxBytes: maxBytes, AtLeastOne: true, ReadCommitted: offset%2 == 0}); err == nil {
				_, _ = fetched.AppendTo(nil)
				fetched.Release()
			}
		}
	}
	_, _, _ = r.OffsetForTime(r.task, r.task.Now().UnixMilli()-1, true)
	_, _, _ = r.Newest(r.task, false)
	for producer := range int64(3) {
		_, _ = r.tryWrite(batch.Producer{ID: producer, BaseSequence: 1}, record("after=damage"))
	}
	_ = r.Checkpoint(r.task, r.task.Now())
}
