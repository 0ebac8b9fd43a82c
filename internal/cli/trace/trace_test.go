package trace

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/console"
)

func TestASearchReportsProgressAndShowsWhatItHadFoundWhenStopped(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("cursor") == "onward" {
			interrupt()
			<-r.Context().Done()
			return
		}
		_ = json.NewEncoder(w).Encode(console.Trace{
			Topic: "t", Records: []console.RecordTrace{{Offset: 7, Presence: console.Unread}},
			Search: &console.Search{Matches: 1, Searched: 25, Total: 100, Cursor: new("onward")},
		})
	}))
	defer broker.Close()

	var stdout, stderr strings.Builder
	cmd := Command()
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	cmd.SetArgs([]string{"--url", broker.URL, "--topic", "t", "--key", "k"})
	err := cmd.ExecuteContext(ctx)
	if err == nil || err.Error() != "the search was stopped after 25 of 100 offsets (25%)" {
		t.Errorf("the error is %v", err)
	}
	if !strings.Contains(stderr.String(), "Searched 25 of 100 offsets (25%), and found 1 so far") || !strings.Contains(stdout.String(), "t-0, offset 7") {
		t.Errorf("it printed %q and %q", stdout.String(), stderr.String())
	}
}
