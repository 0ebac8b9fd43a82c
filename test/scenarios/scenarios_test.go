package scenarios

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/sim/against"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/test/kafka"
)

var play = flag.Bool("play", false, "play the scenarios on Apache Kafka, which takes minutes")

func eligible(t *testing.T) (some []*scenario.Scenario, total int) {
	t.Helper()
	all, err := library.All()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range all {
		if against.Eligible(s) == nil {
			some = append(some, s)
		}
	}
	return some, len(all)
}

func TestTheDocsGiveTheCount(t *testing.T) {
	some, total := eligible(t)
	page, err := os.ReadFile("../../docs/simulator.md")
	if want := fmt.Sprintf("%d of the %d", len(some), total); err != nil || !strings.Contains(string(page), want) {
		t.Errorf("docs/simulator.md does not say %q (%v)", want, err)
	}
}

// The scenarios mostly wait, so all are played at once.
func TestKafkaAgreesWithTheSimulator(t *testing.T) {
	if !*play {
		t.Skip("run make scenarios-on-kafka")
	}
	address := kafka.New(t).Addr()
	some, _ := eligible(t)
	var playing sync.WaitGroup
	for _, s := range some {
		playing.Go(func() {
			t.Run(s.Name, func(t *testing.T) {
				if err := compare(t, address, s); err != nil {
					t.Error(err)
				}
			})
		})
	}
	playing.Wait()
}

func compare(t *testing.T, address string, s *scenario.Scenario) error {
	t.Helper()
	machine := host.New()
	return host.Run(context.WithoutCancel(t.Context()), sched.NewScope(machine), func(task *sched.Task) error {
		compared, cleanUp, err := against.Play(task, client.Env{Dialer: machine, Bootstrap: address}, s, 1)
		if err == nil && len(compared.Differences) > 0 {
			for _, e := range compared.Events {
				if e.Text != "" {
					t.Logf("%6d %s %s", e.AtMillis, e.Actor, e.Text)
				}
			}
			err = fmt.Errorf("differences: %+v", compared.Differences)
		}
		return errors.Join(err, cleanUp(task))
	})
}
