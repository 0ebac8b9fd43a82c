package weirtest

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/event"
)

type failures struct {
	testing.TB
	messages chan string
}

func (f failures) Errorf(format string, args ...any) { f.messages <- fmt.Sprintf(format, args...) }

func TestAPanicThatTheBrokerSurvivesFailsTheTest(t *testing.T) {
	test := failures{t, make(chan string, 10)}
	b := New(test)
	b.Seed("orders", "one")
	b.Close()
	var planted atomic.Bool
	b.options.Observer = func(_ time.Time, e event.Event) {
		if _, inHandler := e.(event.Fetching); inHandler && !planted.Swap(true) {
			panic("planted")
		}
	}
	b.start(b.nodes...)
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.ConsumeTopics("orders"), kgo.AlwaysRetryEOF(), kgo.MetadataMinAge(pollInterval*2))
	b.check(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), defaultPatience)
	defer cancel()
	for client.PollFetches(ctx).NumRecords() == 0 {
		b.check(ctx.Err())
	}
	if b.Close(); len(test.messages) == 0 || !strings.Contains(<-test.messages, "planted") {
		t.Error("the panic went unnoticed")
	}
}
