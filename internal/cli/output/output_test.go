package output

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func capture(use func(Printer)) string {
	var printed strings.Builder
	cmd := &cobra.Command{}
	cmd.SetOut(&printed)
	use(For(cmd))
	return printed.String()
}

func TestTableGrowsColumnsAndMarksMissingValues(t *testing.T) {
	type row struct {
		Name   string `column:"NAME,6"`
		Epoch  int    `column:"EPOCH,0,verbose"`
		Offset *int64 `column:"OFFSET,8"`
		Owner  string `column:"OWNER,20"`
	}
	rows := []row{{"zürich-1", 1, Known[int64](7), "a\nb"}, {"b", 2, Known[int64](-1), ""}}
	want := "NAME     OFFSET   OWNER\n" +
		"zürich-1 7        a\\x0ab\n" +
		"b        -        -\n"
	if got := capture(func(p Printer) { p.Table(rows, Layout{}) }); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	const hostile = "é\x1b[2J\r\n\t\x7f\u009b\u202e\xff"
	if got, want := EscapeText(hostile), "é\\x1b[2J\\x0d\n\t\\x7f\\u009b\\u202e\\xff"; got != want {
		t.Errorf("EscapeText gave %q, want %q", got, want)
	}
	got := capture(func(p Printer) { p.Linef("%s\t%v\t%d", "a\tb", errors.New("\a"), 3) })
	if want := "a\\x09b\t\\x07\t3\n"; got != want {
		t.Errorf("Linef gave %q, want %q", got, want)
	}
}

func TestJSONIsSafeAndExact(t *testing.T) {
	const name = "<é>\x1b\x7f\u009b\u202e"
	printed := capture(func(p Printer) {
		if err := p.JSON(name); err != nil {
			t.Fatal(err)
		}
	})
	var decoded string
	if err := json.Unmarshal([]byte(printed), &decoded); err != nil || decoded != name || EscapeText(printed) != printed {
		t.Errorf("printed %q, which decodes to %q, %v", printed, decoded, err)
	}
}
