package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/internal/sim/playground"
	"github.com/weirmq/weir/internal/sim/runner"
)

func statusOf(err error) int {
	failure, _ := errors.AsType[statusError](err)
	return failure.status
}

func TestTheStagePlaysOneRunAtATimeAndTurnsAwayACrowd(t *testing.T) {
	s, release, results := newStage(), make(chan struct{}), make(chan error)
	var playing atomic.Int32
	s.run = func(playground.Request, *runner.Budget) (*playground.Run, error) {
		defer playing.Add(-1)
		if playing.Add(1) > 1 {
			t.Error("two runs play at once")
		}
		<-release
		return new(playground.Run), nil
	}
	for range maxRunsAdmitted + 1 {
		go func() {
			_, err := s.play(t.Context(), playground.Request{})
			results <- err
		}()
	}
	if err := <-results; statusOf(err) != http.StatusTooManyRequests {
		t.Errorf("the run beyond the limit got %v", err)
	}
	close(release)
	for range maxRunsAdmitted {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
}

func TestTheStageOutlastsAPanicALateRunAndALostReader(t *testing.T) {
	s, request := newStage(), playground.Request{Scenario: "auto-commit"}
	s.run = func(playground.Request, *runner.Budget) (*playground.Run, error) { panic("planted") }
	if _, err := s.play(t.Context(), request); statusOf(err) != http.StatusInternalServerError {
		t.Errorf("a panic gave %v", err)
	}
	s.run, s.timeLimit = playground.Play, 0
	if _, err := s.play(t.Context(), request); err == nil || !strings.Contains(err.Error(), "of real time; make it shorter") {
		t.Errorf("a late run gave %v", err)
	}
	s.timeLimit = 100 * maxRunTime
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.play(gone, request); err == nil {
		t.Error("a run went on without its reader")
	}
	if _, err := s.play(t.Context(), request); err != nil {
		t.Errorf("after all that: %v", err)
	}
}
