package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// The store's keys are text, and its values JSON.
const (
	findingPrefix      = "finding/"
	progressPrefix     = "progress/"
	subscriptionPrefix = "subscription/"
	copyPrefix         = "copy/"
	droppedKey         = "dropped"
	droppedMarksKey    = "dropped-marks"
	markKey            = "mark"
	// closedKey is true only between an orderly stop and the next start.
	closedKey = "closed"
	// skippedRunKey is set by a run without the audit. The next run with it stores
	// the mark that was in force under offAtMarkKey.
	skippedRunKey = "skipped-run"
	offAtMarkKey  = "off-at-mark"
)

func findingKey(id int64) string { return fmt.Sprintf("%s%019d", findingPrefix, id) }

func copyKey(id int64) string { return fmt.Sprintf("%s%019d", copyPrefix, id) }

// storeKey ends with the group, the only part that may hold a slash.
func storeKey(prefix, topic string, index int32, group string) string {
	return fmt.Sprintf("%s%s/%d/%s", prefix, topic, index, group)
}

// TopicsIn names the topics whose logs Open will look at, given what its store has loaded.
func TopicsIn(stored map[string][]byte) []string {
	topics := map[string]bool{}
	for key := range stored { // unordered: they go into a map
		if rest, isProgress := strings.CutPrefix(key, progressPrefix); isProgress {
			topic, _, _ := strings.Cut(rest, "/")
			topics[topic] = true
		}
	}
	return slices.Sorted(maps.Keys(topics))
}

// bookkeeping is the few values that the store holds one of.
type bookkeeping struct {
	mark    int64
	dropped dropped
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // the model holds nothing that JSON cannot
	return data
}

func encodeAll(values map[string]any) map[string][]byte {
	encoded := make(map[string][]byte, len(values))
	for key, value := range values { // unordered: they go into a map
		encoded[key] = nil
		if value != nil {
			encoded[key] = encode(value)
		}
	}
	return encoded
}

// takeChanges returns copies of what has changed in the model, and nil for what has gone.
// It needs the audit's lock.
func (a *Audit) takeChanges() map[string]any {
	m := &a.model
	changes := make(map[string]any, len(m.changed))
	var relayed []string
	for entry, kept := range m.changed { // unordered: they go into a map, where an entry beats a removal
		key := entry.storeKey()
		if _, replaced := changes[key]; !kept {
			if !replaced {
				changes[key] = nil
			}
			continue
		}
		changes[key] = entry.snapshot()
		if p, ok := entry.(*progress); ok && m.inCluster && m.leads(p.Partition) {
			relayed = append(relayed, key)
		}
	}
	slices.Sort(relayed)
	for _, key := range relayed {
		a.relay(item{Progress: changes[key].(*storedProgress)}, prompt)
	}
	m.forgetChanges()
	m.urgent = false
	return changes
}

// store writes all that is unsaved at once, and waits until it is durable.
func (a *Audit) store(t *sched.Task) error {
	if a.mark != a.saved.mark {
		a.unsaved[markKey] = encode(a.mark)
	}
	now := a.ledger.dropped
	if now.Findings != a.saved.dropped.Findings || !maps.Equal(now.Marks, a.saved.dropped.Marks) {
		a.unsaved[droppedKey] = encode(now.Findings)
		a.unsaved[droppedMarksKey] = encode(now.Marks)
	}
	a.saved = bookkeeping{a.mark, dropped{now.Findings, maps.Clone(now.Marks)}}
	if len(a.unsaved) == 0 {
		return nil
	}
	if err := a.env.Store.Save(t, a.unsaved); err != nil {
		return fmt.Errorf("the audit cannot store its findings: %w", err)
	}
	clear(a.unsaved)
	return nil
}

// NoteSkippedRun is for a node that starts without an audit, though an earlier run kept one in the store.
func NoteSkippedRun(t *sched.Task, store Store) error {
	return store.Save(t, map[string][]byte{skippedRunKey: encode(true), closedKey: encode(false)})
}

func (a *Audit) load(t *sched.Task) error {
	stored, err := a.env.Store.Load(t)
	if err != nil {
		return err
	}
	wasClosed := string(stored[closedKey]) == "true" || len(stored) == 0
	a.unsaved[closedKey] = encode(false)
	if !wasClosed {
		a.model.crashedAt = t.Now()
	}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if err := a.restore(t.Now(), key, stored[key], wasClosed); err != nil {
			return fmt.Errorf("the audit's record %q cannot be read: %w", key, err)
		}
	}
	if a.ledger.dropped.Findings > 0 && stored[droppedMarksKey] == nil {
		// Format 1 did not at first say which kinds were dropped.
		for _, kind := range Kinds {
			a.ledger.dropped.note(findingClass{kind: kind}, 0, 0)
		}
	}
	if stored[skippedRunKey] != nil {
		a.offAtMark = new(a.mark)
		a.unsaved[offAtMarkKey] = encode(a.mark)
		a.unsaved[skippedRunKey] = nil
	}
	a.model.mark = a.mark
	a.saved.mark = a.mark
	a.model.urgent = false
	maps.DeleteFunc(a.model.changed, func(_ tracked, kept bool) bool { return kept })
	a.model.eachProgress(func(p *progress) { p.isChanged = false })
	return nil
}

func (a *Audit) restore(now time.Time, key string, value []byte, wasClosed bool) error {
	switch {
	case key == droppedKey:
		return json.Unmarshal(value, &a.ledger.dropped.Findings)
	case key == droppedMarksKey:
		return json.Unmarshal(value, &a.ledger.dropped.Marks)
	case key == offAtMarkKey:
		return json.Unmarshal(value, &a.offAtMark)
	case key == markKey:
		return json.Unmarshal(value, &a.mark)
	case strings.HasPrefix(key, findingPrefix):
		return a.restoreFinding(&a.ledger, key, value)
	case strings.HasPrefix(key, copyPrefix):
		return a.restoreFinding(&a.copies, key, value)
	case strings.HasPrefix(key, subscriptionPrefix):
		return a.restoreSubscription(value)
	case strings.HasPrefix(key, progressPrefix):
		return a.restoreProgress(now, value, wasClosed)
	}
	return nil
}

func (a *Audit) restoreFinding(into *ledger, key string, value []byte) error {
	f := new(Finding)
	if err := json.Unmarshal(value, f); err != nil {
		return err
	}
	// Format 1 did not at first name a finding's topic by its id. It is taken for the present one.
	if id := a.env.Logs.TopicID(f.Topic); f.TopicID == "" && id != "" {
		f.TopicID = id
		a.unsaved[key] = encode(f)
	}
	into.add(f)
	return nil
}

func (a *Audit) restoreSubscription(value []byte) error {
	s := new(subscription)
	if err := json.Unmarshal(value, s); err != nil {
		return err
	}
	m := &a.model
	m.subscriptions[subscriptionKey{s.Group, s.Topic}] = s
	m.touch(s)
	if len(s.Ends) > 0 && s.TopicID != m.topicID(s.Topic) {
		m.untrack(s)
	}
	return nil
}

func (a *Audit) restoreProgress(now time.Time, value []byte, wasClosed bool) error {
	var stored storedProgress
	if err := json.Unmarshal(value, &stored); err != nil {
		return err
	}
	m := &a.model
	p := restoredProgress(stored)
	m.log(p.Partition).add(p)
	m.touch(p)
	// A crash may have kept the deletion of its topic from the store, or cut the log short.
	offsets := a.offsetsOf(p.Partition)
	if p.TopicID != m.topicID(p.Topic) || p.High > offsets.To {
		m.untrack(p)
		return nil
	}
	m.log(p.Partition).learn(offsets)
	if !wasClosed && !m.inCluster {
		m.mayHaveMissed(now, p, offsets.To)
	}
	return nil
}
