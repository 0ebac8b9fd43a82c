package verify

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/verify/effects"
	"github.com/weirmq/weir/internal/verify/process"
)

const (
	// firstCommitLimit is how long the calm run waits for a first commit. It covers the slowest
	// default, which is the 30 s of Kafka Streams.
	firstCommitLimit = 35 * time.Second
	// uncommittedLull is how long an application that has done everything, and not committed it, must be quiet.
	uncommittedLull = 11 * time.Second
	// duplicateLull is how long nothing may happen, once every record has an effect, before duplicates are counted.
	duplicateLull = 200 * time.Millisecond
	maxNotes      = 10
)

// run is one trial under way.
//
// One goroutine drives it, and owns its fields and its effectsView. The embedded suite is shared
// with other runs, and only read. The embedded watch is shared with the broker's tasks, so it is
// used under its mutex: within locked, or in a wait's until, or in a trap's match.
type run struct {
	*suite
	trial
	*watch
	effectsView

	ctx    context.Context
	random *rand.Rand
	dir    string
	node   *node

	setup        *process.Group // nil without --setup
	incarnations []*incarnation
	output       process.Tail
	// expired has the transactions whose timeouts have been fired.
	expired map[transactor]bool
	// restarts counts the times that the application exited unasked. Of those, the last fruitlessExits
	// came with no record done in between. progressAtExit is measureProgress at the latest.
	restarts, fruitlessExits, progressAtExit int
	lag                                      wakeUpLag
	// escaped is set if the application's connections outlived its process group.
	escaped bool
	// gaveUpOnRelay is set if records were still waiting in another of its topics when the run ended.
	gaveUpOnRelay bool
	// windingUp stops supervision from restarting anything.
	windingUp bool

	// existing is the effects that were there before the first record.
	existing []effects.Sequence
	// suspects has the first reading of each source that may hold stale effects besides those.
	suspects readings
	// firstNumber is the {n} of the first record.
	firstNumber int64
	// body is written around the disturbance, and tail after it. See splitTail.
	body, tail entryList
	// wholeTail is set if the tail has an entry in every partition that the body uses.
	wholeTail bool

	// strike is nil until the disturbance has struck.
	strike *strike
	// passedAtStop has the entries that the group had passed when the application was stopped.
	passedAtStop map[*entry]bool
	// worksWhileCommitting is set if the application was seen to commit in the background.
	worksWhileCommitting bool
	notes                []string
}

// strike is the moment of a disturbance.
type strike struct {
	at time.Time
	// what is a clause, such as "the process was killed".
	what string
}

// try makes one run, and leaves nothing of it behind.
func (s *suite) try(ctx context.Context, t trial) (result *Result, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	name := fnv.New64a()
	_, _ = name.Write([]byte(t.disturbance.name))
	r := &run{
		suite: s, trial: t, watch: newWatch(&s.Options), ctx: ctx, random: rand.New(rand.NewPCG(t.seed, name.Sum64())),
		expired: map[transactor]bool{}, passedAtStop: map[*entry]bool{},
	}
	defer func() {
		err = errors.Join(err, r.cleanUp())
		r.removeDir(result)
	}()
	if err := r.open(); err != nil {
		return nil, err
	}

	halted, err := asHalt(r.play())
	if err != nil {
		return nil, err
	}
	if err := r.stopAll(); err != nil {
		return nil, err
	}
	result = r.judge(halted)
	if err := ctx.Err(); err != nil { // the effects may not have been read
		return nil, err
	}
	return result, nil
}

// asHalt tells the reasons for an inconclusive run from the errors of verification itself.
func asHalt(err error) (*halt, error) {
	halted, ok := errors.AsType[*halt](err)
	if ok {
		return halted, nil
	}
	return nil, err
}

func (r *run) open() (err error) {
	r.dir, err = os.MkdirTemp("", "weir-verify-")
	if err != nil {
		return fmt.Errorf("cannot make the run's directory: %w", err)
	}
	inShell := strings.Contains(r.Setup+strings.Join(r.EffectsCommands, ""), "{dir}")
	if inShell && runtime.GOOS != "windows" && !isPlainForShell(r.dir) {
		return fmt.Errorf("{dir} would be %q, which a shell would take apart; set TMPDIR to a directory with a plainer path", r.dir)
	}
	r.node, err = startNode(r.ctx, &r.Options, r.watch)
	return err
}

func (r *run) cleanUp() error {
	for _, inc := range r.incarnations {
		inc.processes.Close()
	}
	if r.setup != nil {
		r.setup.Close()
	}
	var err error
	if r.node != nil && r.node.server != nil {
		err = r.node.server.Close()
	}
	return err
}

// removeDir makes a failure a note, so that it costs no verdict.
func (r *run) removeDir(result *Result) {
	// The application may have made directories that cannot be written to. RemoveAll reports what remains.
	_ = filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	err := os.RemoveAll(r.dir)
	if err != nil && result != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("the run's directory could not be removed (%v)", err))
	}
}

// play takes the application from its start to the end of its work.
func (r *run) play() error {
	for _, step := range []func() error{
		r.runSetup,
		func() error { return r.launch(firstInstance) },
		r.awaitReading,
		r.chooseRecords,
		func() error { return r.disturbance.strike(r) },
		func() error { return r.write(r.tail) },
		r.awaitCompletion,
		r.probeCommits,
		r.awaitFirstCommit,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// runSetup waits for the command, and leaves whatever it has started running until the run ends.
func (r *run) runSetup() (err error) {
	if r.Setup == "" {
		return nil
	}
	command := r.shellCommand(r.Setup, firstInstance)
	command.Stdout = &r.output
	r.setup, err = process.Start(command)
	if err != nil {
		return &halt{SetupFailed, fmt.Sprintf("--setup cannot be started: %v.", err)}
	}
	ended, err := r.awaitFor(r.Timeout, wait{doing: "setting up", until: func() bool { return isClosed(r.setup.Exited()) }})
	switch {
	case err != nil:
		return err
	case !ended:
		return &halt{SetupFailed, fmt.Sprintf("--setup did not end within %v.", r.Timeout)}
	case r.setup.Err() != nil:
		r.setup.Close() // which collects the last of its output
		return &halt{SetupFailed, fmt.Sprintf("--setup failed (%s).", r.setup.Status())}
	}
	return nil
}

func (r *run) write(entries entryList) error {
	r.locked(func() { r.inputCount += len(entries) })
	for _, batch := range entries.batches() {
		r.locked(func() { r.writing = batch })
		if err := r.node.appendBatch(r.ctx, r.Topic, batch); err != nil {
			return fmt.Errorf("cannot write to %s: %w", r.Topic, err)
		}
	}
	return nil
}

// writeMore adds records from the templates to the run.
func (r *run) writeMore(count int) error {
	records, _, err := r.input.take(count, r.existing)
	if err != nil {
		return err
	}
	return r.write(spread(records, r.Partitions))
}

// awaitCompletion waits until the verdict can no longer change.
func (r *run) awaitCompletion() error {
	// A share consumer may drop records when it is disturbed, and leave their locks to lapse.
	// That is brought forward once; more often would use up the deliveries of a slow one.
	stalled := false
	completeOrStalled := func() bool {
		stalled = r.shares() && r.strike != nil && !r.caughtUp() && r.quietFor(r.Settle)
		return stalled || r.isComplete()
	}
	met, err := r.awaitProgress(wait{doing: "letting it finish", until: completeOrStalled, looking: true})
	r.locked(func() { r.gaveUpOnRelay = !met && r.relaying() })
	if err != nil || !stalled {
		return err // if it has not finished, the records that it still owes make the run inconclusive
	}
	if err := r.intervene(fault.ExpireLocks); err != nil {
		return err
	}
	_, err = r.awaitProgress(wait{until: r.isComplete, looking: true})
	return err
}

// isComplete reports whether no further effect is to be expected that could change the verdict.
func (r *run) isComplete() bool {
	switch {
	case r.countWithoutEffect() > 0: // those records are lost if they are passed, and nothing more happens
		return r.caughtUp() && !r.relaying() && r.quietFor(r.Settle)
	case !r.Expect.forbidsDuplicates():
		return true
	case r.caughtUp() || r.wholeTail && !r.shares(): // so nothing is left to be served again
		return r.quietFor(duplicateLull)
	}
	return r.quietFor(min(uncommittedLull, r.Timeout/2))
}

// awaitFirstCommit gives an application that commits by a timer the time to show it.
func (r *run) awaitFirstCommit() error {
	if !r.awaitsFirstCommit {
		return nil
	}
	_, err := r.awaitFor(min(firstCommitLimit, r.Timeout), wait{doing: "waiting for a commit", until: func() bool { return r.commits }})
	return err
}

func (r *run) stopAll() error {
	r.windingUp = true
	var traps []*trap
	r.locked(func() {
		traps = slices.Clone(r.traps)
		for _, e := range r.written {
			r.passedAtStop[e] = r.passed(e)
		}
	})
	for _, t := range traps {
		r.release(t)
	}
	for _, inc := range r.current {
		if inc != nil && inc.state != gone {
			inc.ranToTheEnd = true
			r.terminate(inc)
		}
	}
	for _, inc := range r.incarnations {
		if err := r.awaitGone(inc); err != nil {
			return err
		}
	}
	return nil
}

// struck records the moment of the disturbance.
func (r *run) struck(format string, values ...any) {
	r.strike = &strike{at: time.Now(), what: fmt.Sprintf(format, values...)}
	r.locked(func() { r.remember(r.strike.at, nil, r.strike) })
}

// note adds a remark to the result, unless it is there.
func (r *run) note(format string, values ...any) {
	text := fmt.Sprintf(format, values...)
	if len(r.notes) < maxNotes && !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

// clock is a time of the run, in words.
func (r *run) clock(at time.Time) string {
	return fmt.Sprintf("%.2f s", at.Sub(r.began).Seconds())
}
