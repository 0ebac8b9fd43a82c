package audit_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/audit"
)

func TestTheManualListsEveryCause(t *testing.T) {
	page, err := os.ReadFile("../../docs/audit.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range audit.Wordings {
		if row := fmt.Sprintf("| `%s` | `%s` |", w.Kind, w.Cause); !strings.Contains(string(page), row) {
			t.Errorf("docs/audit.md has no row that begins %s", row)
		}
	}
}
