package seglog

import (
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host"
)

type countedFile struct {
	sys.File
	reads int
}

func (f *countedFile) ReadAt(p []byte, position int64) (int, error) {
	f.reads++
	return f.File.ReadAt(p, position)
}

// numbered returns a table whose rows hold their own numbers.
func numbered(t *testing.T, rows int64) (*table, *countedFile) {
	store := NewStore(host.New(), host.Dir(t.TempDir()), slog.Default(), 1)
	t.Cleanup(store.Close)
	tb := &table{file: store.handle("index", false), columns: indexColumns}
	for i := range rows {
		tb.add(row{i})
	}
	counted := &countedFile{File: tb.file.file}
	if tb.stored > 0 {
		tb.file.file = counted
	}
	return tb, counted
}

func wantFound(t *testing.T, tb *table, below int64) {
	t.Helper()
	count, last, err := tb.search(func(r row) bool { return r[0] < below })
	if want := min(below, tb.rows()); count != want || count > 0 && last[0] != want-1 || err != nil {
		t.Fatalf("of %d rows, %d up to %v are below %d; %v", tb.rows(), count, last, below, err)
	}
}

func TestASearchIsRightWhereverTheLastOneEnded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, rows := range []int64{0, 1, 100, windowRows, windowRows + 7, 5000} {
		tb, _ := numbered(t, rows)
		for range 2000 {
			wantFound(t, tb, random.Int64N(rows+2))
		}
	}
}

func TestAReaderThatGoesOnCostsOneReadOfTheIndex(t *testing.T) {
	const step, steps = 256, 50
	tb, file := numbered(t, 20_000)
	for i := range int64(steps) {
		wantFound(t, tb, i*step)
	}
	if file.reads != steps {
		t.Errorf("%d searches took %d reads", steps, file.reads)
	}
}
