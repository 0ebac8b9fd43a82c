package serve

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir"
)

func TestAUsersFileAsPeopleSaveIt(t *testing.T) {
	read := func(text string) ([]weir.User, error) {
		path := filepath.Join(t.TempDir(), "users")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return readUsers(path)
	}
	want := []weir.User{{Name: "ann", Password: `a:b\n #c`}, {Name: "bob", Password: "é"}}
	if got, err := read("\ufeff# who may come in\r\nann:a:b\\n #c\r\n\r\n  bob : é "); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for text, want := range map[string]string{"ann:a\nbob=hunter2": "line 2 is not NAME:PASSWORD", "ann: ": "line 1 is not", "# nobody": "names no user"} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
