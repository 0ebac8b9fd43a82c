package corpus

import (
	"os"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/workspace"
)

func TestTheGuideGivesTheCommandsThatAreTested(t *testing.T) {
	page, err := os.ReadFile(workspace.Path("docs", "verify-guide.md"))
	fixture.Must(t, err)
	joined := strings.ReplaceAll(string(page), "\\\n", "")
	guide := strings.Join(strings.Fields(joined), " ")
	for _, example := range examples {
		if command := example.commandLine(true); !strings.Contains(guide, command) {
			t.Errorf("the guide lacks\n%s", command)
		}
	}
}
