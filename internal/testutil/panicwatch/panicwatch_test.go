package panicwatch_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/testutil/panicwatch"
)

type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestAPanicIsSeenHoweverTheLogIsCut(t *testing.T) {
	log := fmt.Sprintf("level=WARN msg=harmless\nlevel=ERROR error=%q\nlevel=INFO\n", &sched.PanicError{Cause: "planted"})
	for _, source := range []io.Reader{strings.NewReader(log), iotest.OneByteReader(strings.NewReader(log))} {
		var test recorder
		var passed strings.Builder
		_, err := io.Copy(panicwatch.Writer(&test, &passed), source)
		if err != nil || passed.String() != log || len(test.failures) != 1 || !strings.Contains(test.failures[0], "planted") {
			t.Errorf("failures %q, passed on %q, %v", test.failures, &passed, err)
		}
	}
}
