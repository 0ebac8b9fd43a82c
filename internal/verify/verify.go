// Package verify crash-tests an application that it knows only as a command. Each run gives the
// application a fresh broker, writes numbered records, disturbs it once at a moment that the
// broker chooses, and compares what the application did with what was written.
//
// An instance is one of the two copies of the application that a run may have. An incarnation is one
// start of an instance's command, until it ends. A record is finished once the group has committed
// or acknowledged it, and an effect is what the application did for it.
//
// One goroutine drives each run, and the files follow its parts:
//
//	run.go, wait.go               the steps of a run, and how it waits
//	node.go, disk.go              the broker
//	supervise.go, timeouts.go     the application's processes, and what follows their death
//	input.go, look.go, stale.go   the records that go in, and the effects that come out
//	watch.go, ledger.go           what the broker's events say of members and records
//	trap.go                       stopping a request at an exact moment
//	disturbances.go, strike*.go   the disturbances, and the moments at which they strike
//	judge.go, diagnose.go         the verdict, and its cause
//	provisional.go                a verdict that other runs must confirm
//	story.go, cures.go, trace.go  a failure in words, its cure, and its trace for the player
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weirmq/weir/internal/verify/effects"
)

// Update is news for a progress display.
type Update struct {
	// Index counts the runs from 0. Total is 0 until the calm run has shown which disturbances apply.
	Index, Total int
	Disturbance  string
	// Doing says what the run is waiting for.
	Doing string
	// Result is nil until the run has ended.
	Result *Result
}

// suite is what the runs of one verification share.
type suite struct {
	Options
	input        *input
	lastReadings lastReadings
	// progress is called from every run's goroutine.
	progress func(Update)
	// lostWhileCalm is set if the calm run lost records, so that other runs do not blame their disturbance.
	lostWhileCalm bool
}

// trial is one run to be made.
type trial struct {
	disturbance  *disturbance
	seed         uint64
	index, total int
	// awaitsFirstCommit has the run wait to see how the application commits, as other runs depend on it.
	awaitsFirstCommit bool
	// only, unless it is nil, is the part of --input to write.
	only []Record
}

// Run makes all the runs that the options ask for. An error means that verification itself
// broke down or was canceled; whatever the application does is told in the report.
func Run(ctx context.Context, options Options, progress func(Update)) (*Report, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	s := &suite{Options: options, input: newInput(options), progress: progress}
	s.lastReadings.bySource = map[source][]effects.Sequence{}
	report := &Report{Expect: options.Expect, Runs: []*Result{}, LeftOut: []LeftOut{}}
	chosen := choose(options.Disturb)

	if chosen[0].name == calm && len(chosen) > 1 {
		first, err := s.tryCalm(ctx, chosen)
		if err != nil {
			return nil, err
		}
		report.Runs = append(report.Runs, first)
		if first.Verdict == Inconclusive { // so no later run will confirm it
			if err := s.confirm(ctx, report.Runs); err != nil {
				return nil, err
			}
			first = report.Runs[0]
		}
		s.lostWhileCalm = first.Cause == SwallowedError
		chosen, report.LeftOut = applicable(chosen[1:], first)
	}

	var trials []trial
	for _, d := range chosen {
		for repeat := range options.Repeat {
			trials = append(trials, trial{disturbance: d, seed: options.Seed + uint64(repeat)})
		}
	}
	done := len(report.Runs)
	report.Runs = append(report.Runs, make([]*Result, len(trials))...)
	jobs, jobsCtx := errgroup.WithContext(ctx)
	jobs.SetLimit(options.Jobs)
	for i, t := range trials {
		t.index = done + i
		t.total = len(report.Runs)
		jobs.Go(func() error {
			result, err := s.try(jobsCtx, t)
			if err == nil {
				report.Runs[t.index] = result
				s.announce(t, result)
			}
			return err
		})
	}
	if err := jobs.Wait(); err != nil {
		return nil, err
	}
	if err := s.confirm(ctx, report.Runs); err != nil {
		return nil, err
	}
	report.conclude()
	return report, nil
}

// tryCalm makes the calm run, which is the first of those chosen. Most applications that commit
// by a timer also commit as they stop. If none was seen, the run is made again and waits for one.
func (s *suite) tryCalm(ctx context.Context, chosen []*disturbance) (*Result, error) {
	t := trial{disturbance: chosen[0], seed: s.Seed}
	result, err := s.try(ctx, t)
	if err == nil && result.Verdict == Pass && dependsOnCommits(chosen, result.usage) {
		t.awaitsFirstCommit = true
		result, err = s.try(ctx, t)
	}
	if err == nil {
		s.announce(t, result)
	}
	return result, err
}

// dependsOnCommits reports whether a disturbance would be left out only because no commit was seen.
func dependsOnCommits(chosen []*disturbance, seen usage) bool {
	committing := seen
	committing.commits = true
	return slices.ContainsFunc(chosen, func(d *disturbance) bool { return d.whyNot(seen) != "" && d.whyNot(committing) == "" })
}

func (s *suite) announce(t trial, result *Result) {
	s.progress(Update{Index: t.index, Total: t.total, Disturbance: t.disturbance.name, Result: result})
}

// choose returns the named disturbances in the catalogue's order, or all for no names.
func choose(names []string) []*disturbance {
	return slices.DeleteFunc(catalogue(), func(d *disturbance) bool {
		return len(names) > 0 && !slices.Contains(names, d.name)
	})
}

// applicable sorts the disturbances by what the calm run showed of the application.
func applicable(chosen []*disturbance, first *Result) (kept []*disturbance, leftOut []LeftOut) {
	leftOut = []LeftOut{}
	for _, d := range chosen {
		reason := d.whyNot(first.usage)
		if first.Verdict == Inconclusive {
			reason = "the calm run was inconclusive"
		}
		if reason == "" {
			kept = append(kept, d)
		} else {
			leftOut = append(leftOut, LeftOut{Disturbance: d.name, Reason: reason})
		}
	}
	return kept, leftOut
}

// replay is the command line that repeats one run.
func (s *suite) replay(t trial, firstNumber int64) string {
	words := append([]string{"weir", "verify"}, s.ReplayFlags...)
	words = append(words, "--disturb", t.disturbance.name, "--seed", fmt.Sprint(t.seed))
	if firstNumber > 0 {
		words = append(words, "--first", fmt.Sprint(firstNumber))
	}
	words = append(words, "--")
	words = append(words, s.Command...)
	for i, word := range words {
		words[i] = quoteForShell(word)
	}
	return strings.Join(words, " ")
}

func quoteForShell(word string) string {
	if word != "" && isPlainForShell(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func isPlainForShell(word string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@%"
	return strings.Trim(word, plain) == ""
}
