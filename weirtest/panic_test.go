package weirtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/meta"
)

type failures struct {
	testing.TB
	messages chan string
}

func (f failures) Errorf(format string, args ...any) { f.messages <- fmt.Sprintf(format, args...) }

func TestAPanicThatTheBrokerSurvivesFailsTheTest(t *testing.T) {
	test := failures{t, make(chan string, 10)}
	b := New(test)
	_ = b.running()[0].call(func(node *broker.Broker, task *sched.Task) error {
		return node.Node.Controller.ChangeMetadata(task, func(*meta.Draft) error { panic("planted") })
	})
	if b.Close(); len(test.messages) == 0 || !strings.Contains(<-test.messages, "planted") {
		t.Error("the panic went unnoticed")
	}
}
