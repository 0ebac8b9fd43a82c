package textfile_test

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/textfile"
)

func TestAPairOfSurrogatesIsOneCharacter(t *testing.T) {
	for line, want := range map[string]string{
		`k=a\uD83D\uDE00\u00e9`:     "a😀é",
		`k=\ud83d\ude00\\`:          `😀\`,
		`k=\\uD83D\\uDE00`:          `\uD83D\uDE00`,
		"k=\\uD83D\\\n  \\uDE00":    "😀",
		"# \\uD83D in a note\nk=ok": "ok",
	} {
		got, err := textfile.ParseProperties(line)
		if err != nil || len(got) != 1 || got[0].Value != want {
			t.Errorf("%q gives %+v and %v, want %q", line, got, err, want)
		}
	}
	if _, err := textfile.ParseProperties(`k=\uDE00\uD83D`); err == nil || !strings.Contains(err.Error(), "half of a character") {
		t.Errorf("halves in the wrong order give %v", err)
	}
}
