package billing_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/examples/billing"
	"github.com/weirmq/weir/weirtest"
)

var faulty = flag.Bool("faulty", false, "test the consumer that resets to the latest offset")

func TestNoOrderIsLostInARestart(t *testing.T) {
	start := kgo.NewOffset().AtStart()
	if *faulty {
		start = kgo.NewOffset().AtEnd()
	}
	broker := weirtest.New(t, weirtest.WithTopic(billing.Topic, 1))

	stop := deploy(t, broker, start)
	stop()
	broker.Seed(billing.Topic, "one teapot")
	deploy(t, broker, start)
	broker.Seed(billing.Topic, "two cups")

	broker.WaitCaughtUp(billing.Group, billing.Topic) // the lag is 0 either way
	broker.AssertNoneSkipped()
	broker.AssertNoneRedelivered()
}

// deploy starts the service, and waits until it is reading.
func deploy(t *testing.T, broker *weirtest.Broker, start kgo.Offset) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := billing.Run(ctx, broker.Addr(), start, func(order string) { t.Logf("billed %s", order) }); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	broker.WaitFetching(billing.Group, 1)
	return stop
}

func TestTheFaultyConsumerFailsWithTheAuditsMessage(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=Restart$", "-faulty").CombinedOutput()
	for _, want := range []string{"records were skipped", "past offset 0 of orders-0", "reset-to-latest (certain)", "Fix: Set auto.offset.reset=earliest"} {
		if err == nil || !strings.Contains(string(output), want) {
			t.Fatalf("it ended with %v, and should have failed with %q:\n%s", err, want, output)
		}
	}
}
