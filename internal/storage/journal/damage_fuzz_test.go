package journal_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/base/sys"
)

// FuzzDamagedJournal overwrites or cuts part of any of its files. The journal must refuse
// to open, or give only records that were written, in their order.
func FuzzDamagedJournal(f *testing.F) {
	for file := range uint8(3) {
		f.Add(file, uint16(9), []byte{0xff, 1}, false)
		f.Add(file, uint16(60), []byte{}, true)
		f.Add(file, uint16(200), make([]byte, 30), false)
	}
	f.Fuzz(func(t *testing.T, file uint8, position uint16, patch []byte, cut bool) {
		withRig(t, 1, 1000, func(r *rig) {
			for range 10 {
				r.must(r.write())
			}
			r.stop(r.disk.Kill())
			var names []string
			r.disk.Walk(func(name string, _ []byte) { names = append(names, name) })
			name := names[int(file)%len(names)]
			data, err := sys.ReadFile(r.disk, name)
			r.must(err)
			at := int(position) % (len(data) + 1)
			rest := data[min(at+len(patch), len(data)):]
			if cut {
				rest = nil
			}
			r.must(sys.ReplaceFile(r.task, r.disk, name, slices.Concat(data[:at], patch, rest)))
			if r.open() != nil {
				return
			}
			var due uint64
			_ = r.Recovered(key, func(payload []byte) error { // an error is a fair answer to damage
				number := binary.BigEndian.Uint64(payload)
				if number < due || number >= r.next || !bytes.Equal(payload[8:], filler(number)) {
					t.Errorf("with %s damaged, record %d came with %d bytes where %d was due", name, number, len(payload), due)
				}
				due = number + 1
				return nil
			})
		})
	})
}
