package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weirmq/weir/internal/sim/playground"
	"github.com/weirmq/weir/internal/sim/runner"
)

// The budget of a submitted scenario, which shares its process with a live broker.
const (
	maxRunSteps = 2_000_000
	maxRunBytes = 32 << 20
	maxRunTime  = 10 * time.Second
	// maxRunsAdmitted counts the run that is playing, and those that wait for it.
	maxRunsAdmitted = 8
	// freeRunTime is the part of a run that the stage need not rest for.
	freeRunTime = 250 * time.Millisecond
)

// stage plays one scenario at a time. After a long run it rests for about as long, so
// that heavy scenarios get half of one core.
type stage struct {
	admitted, turn chan struct{}
	timeLimit      time.Duration
	run            func(playground.Request, *runner.Budget) (*playground.Run, error)
}

func newStage() *stage {
	return &stage{admitted: make(chan struct{}, maxRunsAdmitted), turn: make(chan struct{}, 1), timeLimit: maxRunTime, run: playground.Play}
}

func (s *stage) play(ctx context.Context, request playground.Request) (run *playground.Run, err error) {
	select {
	case s.admitted <- struct{}{}:
		defer func() { <-s.admitted }()
	default:
		return nil, statusError{http.StatusTooManyRequests, fmt.Errorf("the playground has %d runs to do already; try again in a moment", maxRunsAdmitted)}
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began := time.Now()
	defer func() {
		time.AfterFunc(time.Since(began)-freeRunTime, func() { <-s.turn })
		if cause := recover(); cause != nil {
			run, err = nil, statusError{http.StatusInternalServerError, fmt.Errorf("the simulator failed, which is a fault in Weir; please report it with the scenario: %v", cause)}
		}
	}()
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeLimit, &runner.OverBudgetError{Limit: fmt.Sprint(s.timeLimit, " of real time")})
	defer cancel()
	run, err = s.run(request, &runner.Budget{Steps: maxRunSteps, Bytes: maxRunBytes, Interrupt: func() error { return context.Cause(ctx) }})
	if over, ok := errors.AsType[*runner.OverBudgetError](err); ok {
		err = fmt.Errorf("this run is too big for the playground: %w; make it shorter, or download it and use `weir sim run`", over)
	}
	if err != nil {
		return nil, statusError{http.StatusUnprocessableEntity, err}
	}
	return run, nil
}
