package textfile

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEntriesAreThoseThatTheLibraryFindsInTheWholeFile(t *testing.T) {
	pieces := []string{"a", "b", "a=", "b:", " ", "\t", "#", "!", `\\`, "\\\n", "\n", "\n", `\u00e9`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var file strings.Builder
		for range 30 {
			file.WriteString(pieces[random.IntN(len(pieces))])
		}
		text := file.String()
		whole, err := loader.LoadBytes([]byte(text + "\n"))
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]string{}
		for key, value := range whole.Map() {
			want[key] = strings.TrimSpace(value)
		}
		entries, err := ParseProperties(text)
		got := map[string]string{}
		for _, entry := range entries {
			got[entry.Key] = entry.Value
		}
		if err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}
