package consume

import (
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

type fullAfter int

func (room fullAfter) Write([]byte) (int, error) { return int(room), io.ErrShortWrite }

type settled struct {
	lone
	offsets []int64
}

func (s *settled) settle(record *kgo.Record, _ bool) { s.offsets = append(s.offsets, record.Offset) }

func TestRecordThatWasWrittenInPartIsNotSettled(t *testing.T) {
	cmd := &cobra.Command{}
	cmd.SetOut(fullAfter(len("one\ntwo\nthree")))
	c := newConsole(cmd)
	if _, err := c.prepare(); err != nil {
		t.Fatal(err)
	}
	from := &settled{}
	err := c.print([]*kgo.Record{{Offset: 0, Value: []byte("one")}, {Offset: 1, Value: []byte("two")}, {Offset: 2, Value: []byte("three")}}, from)
	if !errors.Is(err, io.ErrShortWrite) || !slices.Equal(from.offsets, []int64{0, 1}) || c.count != 2 {
		t.Errorf("settled %v and counted %d, with the error %v", from.offsets, c.count, err)
	}
}

func TestFloatsReadAsInJava(t *testing.T) {
	for want, number := range map[string]float64{
		"3.0": 3, "0.0": 0, "-0.25": -0.25, "1.0E7": 1e7, "1.5E-4": 0.00015, "-Infinity": math.Inf(-1), "NaN": math.NaN(),
	} {
		if got := javaFloat(number, 64); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
