package verify

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/verify/effects"
)

const (
	// lookInterval is the least time between two looks at the effects.
	lookInterval = 25 * time.Millisecond
	// commitLull is how long after a commit the commands for effects are left alone. Commits
	// show progress well enough, and a query may get in the application's way.
	commitLull = 200 * time.Millisecond
)

// effectsView is the latest reading of the effects. Only the run's goroutine uses it.
type effectsView struct {
	found effects.Found
	// lookedAt is when the latest reading began, and nextLookAt when another may.
	lookedAt, nextLookAt time.Time
	// missingFiles are those of --effects-file that did not exist.
	missingFiles []string
	// staleID is the first record that had an effect before it was served, or "".
	staleID string
}

// The flags that name a source of effects.
const (
	commandFlag = "--effects-cmd"
	fileFlag    = "--effects-file"
	topicFlag   = "--effects-topic"
)

// source is one place that holds effects. It is the same in every run, as its placeholders are not replaced.
type source struct {
	flag, value string
	instance    int
}

func (s source) String() string { return s.flag + " " + quoteForShell(s.value) }

// reading is what a source held, or why it could not be read.
type reading struct {
	source
	sequences []effects.Sequence
	err       error
}

type readings []reading

func (all readings) sequences() (sequences []effects.Sequence) {
	for _, one := range all {
		sequences = append(sequences, one.sequences...)
	}
	return sequences
}

// failure is that of the first source that could not be read, or nil.
func (all readings) failure() error {
	for _, one := range all {
		if one.err != nil {
			return fmt.Errorf("%s: %w", one.source, one.err)
		}
	}
	return nil
}

// readEffects reads every source.
func (r *run) readEffects(bothInstances bool) (all readings) {
	for _, line := range r.EffectsCommands {
		for _, instance := range instancesIn(line, bothInstances) {
			entries, err := effects.FromCommand(r.ctx, r.shellCommand(line, instance), r.Timeout)
			all = append(all, reading{source{commandFlag, line, instance}, []effects.Sequence{entries}, err})
		}
	}
	r.missingFiles = nil
	for _, path := range r.EffectsFiles {
		for _, instance := range instancesIn(path, bothInstances) {
			entries, err := effects.FromFile(r.expand(path, tools, instance))
			if errors.Is(err, fs.ErrNotExist) { // as a file of dead letters does, until there is one
				r.missingFiles = append(r.missingFiles, path)
				err = nil
			}
			all = append(all, reading{source{fileFlag, path, instance}, []effects.Sequence{entries}, err})
		}
	}
	for _, topic := range r.EffectsTopics {
		var sequences []effects.Sequence
		err := r.node.call(r.ctx, func(b *broker.Broker, t *sched.Task) error {
			partitions, err := effects.FromPartitions(t, b.Partitions(topic))
			for _, entries := range partitions {
				sequences = append(sequences, entries)
			}
			return err
		})
		all = append(all, reading{source{topicFlag, topic, firstInstance}, sequences, err})
	}
	return all
}

// instancesIn lists the instances for which a source is read. One that cannot tell them apart is read once.
func instancesIn(source string, both bool) []int {
	if both && (strings.Contains(source, "{instance}") || strings.Contains(source, "WEIR_INSTANCE")) {
		return []int{firstInstance, secondInstance}
	}
	return []int{firstInstance}
}

func (r *run) lookIsDue() (due bool) {
	r.locked(func() {
		committing := time.Since(r.committedAt) < commitLull && !r.caughtUp()
		due = time.Now().After(r.nextLookAt) && (len(r.EffectsCommands) == 0 || !committing)
	})
	return due
}

// sampleEffects reads the effects while the application runs, when a source may be locked or not exist yet.
// The last reading reports an error that has not gone by then.
func (r *run) sampleEffects() { r.refreshEffects() }

// refreshEffects reads all sources, and updates what the run has found unless one of them fails.
func (r *run) refreshEffects() readings {
	began := time.Now()
	all := r.readEffects(r.current[secondInstance] != nil)
	sequences := all.sequences()
	r.lookedAt = began
	// Reading takes at most a third of the time.
	r.nextLookAt = time.Now().Add(max(lookInterval, 2*time.Since(began)))
	r.detectStale(sequences)
	if all.failure() != nil {
		return all
	}
	var ids []string
	r.locked(func() { ids = r.written.ids() })
	found := effects.Find(sequences, ids)
	r.locked(func() {
		for _, e := range r.written {
			for count := r.found.Counts[e.ID]; count < min(found.Counts[e.ID], maxDeliveries); count++ {
				r.rememberEffect(e, count)
			}
		}
	})
	r.found = found
	return all
}

// countWithoutEffect counts the records that have no effect yet. The caller holds the watch's mutex.
func (r *run) countWithoutEffect() int { return r.inputCount - len(r.found.Counts) }

func (r *run) lacksEffect(e *entry) bool { return r.found.Counts[e.ID] == 0 }
