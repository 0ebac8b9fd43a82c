package httpapi_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/internal/httpapi"
)

// slowLeaders search five offsets at a time, and take so long over them that a search needs several requests.
type slowLeaders struct {
	console.Source
	brokenPartition int32
}

func (s slowLeaders) SearchKey(ctx context.Context, search history.KeySearch) (history.Matches, error) {
	if search.Partition == s.brokenPartition {
		return history.Matches{}, errors.New("its disk has failed")
	}
	time.Sleep(400 * time.Millisecond)
	search.Before = min(search.Before, search.From+5)
	return s.Source.SearchKey(ctx, search)
}

func TestALongSearchGoesOnFromItsCursor(t *testing.T) {
	s, nodes, lag := newThreeNodes(t)
	var records []*kgo.Record
	for i := range 60 {
		records = append(records, &kgo.Record{Topic: "t", Partition: int32(i / 20), Key: fmt.Append(nil, i%2), Timestamp: time.UnixMilli(int64(1000 - i))})
	}
	s.produce(s.connect(), records...)
	slow := slowLeaders{Source: nodes.Source, brokenPartition: 2}
	front := httptest.NewServer(httpapi.Handler(httpapi.Node{Viewable: func() error { return nil }, Console: console.New(slow, lag)}))
	defer front.Close()
	s.url = front.URL

	first := get[console.Trace](s, "/topics/t/trace?key=1")
	if first.Search.Cursor == nil || first.Search.Searched == 0 || first.Search.Total != 60 || len(first.Records) == 0 {
		t.Fatalf("the first answer has %+v and %d records", *first.Search, len(first.Records))
	}
	s.refused("GET", "/topics/t/trace?key=0&cursor="+*first.Search.Cursor, "", 400, "the cursor is not from a search for this key")

	last := s.search("t", "1", 2)
	s.want("the whole search", *last.Search, console.Search{Matches: 20, Searched: 40, Total: 60})
	s.want("the latest by offset, although their timestamps fall", []int64{last.Records[0].Offset, last.Records[1].Offset}, []int64{17, 19})
	s.want("a problem is still named at the end", len(last.Problems) > 0, true)
}
