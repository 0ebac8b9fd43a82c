package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

// The store's keys are text, and its values JSON.
const (
	findingPrefix      = "finding/"
	progressPrefix     = "progress/"
	subscriptionPrefix = "subscription/"
	copyPrefix         = "copy/"
	droppedKey         = "dropped"
)

func findingKey(id int64) string { return fmt.Sprintf("%s%019d", findingPrefix, id) }

// storeKey ends with the group, the only part that may hold a slash.
func storeKey(prefix, topic string, index int32, group string) string {
	return fmt.Sprintf("%s%s/%d/%s", prefix, topic, index, group)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // the model holds nothing that JSON cannot
	return data
}

func (a *Audit) saveChanges() {
	m, unsaved := &a.model, a.unsaved
	var relayed []string
	for entry, kept := range m.changed { // unordered: removals go first, and they go into a map
		if !kept {
			unsaved[entry.storeKey()] = nil
		}
	}
	for entry, kept := range m.changed { // unordered: they go into a map
		if kept {
			unsaved[entry.storeKey()] = encode(entry)
			if p, ok := entry.(*progress); ok && m.inCluster && m.leads(p.Partition) {
				relayed = append(relayed, p.storeKey())
			}
		}
	}
	for _, key := range slices.Sorted(slices.Values(relayed)) {
		a.relay(item{Progress: unsaved[key]}, false)
	}
	clear(m.changed)
	m.urgent = false
}

// store writes all that is unsaved as one batch, and waits until it is durable.
func (a *Audit) store(t *sched.Task) error {
	if a.ledger.dropped != a.ledger.savedDropped {
		a.unsaved[droppedKey], a.ledger.savedDropped = encode(a.ledger.dropped), a.ledger.dropped
	}
	if len(a.unsaved) == 0 {
		return nil
	}
	var records []batch.Record
	for _, key := range slices.Sorted(maps.Keys(a.unsaved)) {
		records = append(records, batch.Record{Timestamp: t.Now().UnixMilli(), Key: []byte(key), Value: a.unsaved[key]})
	}
	receipt, err := a.env.Store.Append(t.Now(), batch.Build(batch.Anonymous, batch.None, records...), partition.Guard{})
	if err == nil {
		err = a.env.Store.AwaitCommit(t, receipt, sched.Forever)
	}
	if err != nil {
		return fmt.Errorf("the audit cannot store its findings: %w", err)
	}
	clear(a.unsaved)
	return nil
}

func (a *Audit) load(t *sched.Task) error {
	stored := map[string]string{}
	err := a.env.Store.Scan(t, 0, func(b batch.Batch) error {
		return b.Each(func(r *batch.Record) bool {
			if stored[string(r.Key)] = string(r.Value); r.Value == nil {
				delete(stored, string(r.Key))
			}
			return true
		})
	})
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if restoreErr := a.restore(key, []byte(stored[key])); restoreErr != nil {
			err = cmp.Or(err, fmt.Errorf("the audit's record %q cannot be read: %w", key, restoreErr))
		}
	}
	a.ledger.savedDropped, a.model.urgent = a.ledger.dropped, false
	maps.DeleteFunc(a.model.changed, func(_ tracked, kept bool) bool { return kept })
	return err
}

func (a *Audit) restore(key string, value []byte) error {
	m := &a.model
	switch {
	case key == droppedKey:
		return json.Unmarshal(value, &a.ledger.dropped)
	case strings.HasPrefix(key, findingPrefix), strings.HasPrefix(key, copyPrefix):
		f := new(Finding)
		if err := json.Unmarshal(value, f); err != nil {
			return err
		}
		if strings.HasPrefix(key, copyPrefix) {
			a.copies.add(f)
		} else {
			a.ledger.add(f)
		}
	case strings.HasPrefix(key, subscriptionPrefix):
		s := new(subscription)
		if err := json.Unmarshal(value, s); err != nil {
			return err
		}
		m.subscriptions[subscriptionKey{s.Group, s.Topic}] = s
		if m.touch(s); len(s.Ends) > 0 && s.TopicID != a.env.TopicID(s.Topic) {
			m.untrack(s)
		}
	case strings.HasPrefix(key, progressPrefix):
		p := &progress{stale: true, producerID: -1}
		if err := json.Unmarshal(value, p); err != nil {
			return err
		}
		m.log(p.Partition).groups[p.Group] = p
		// A crash may have kept the deletion of its topic from the store, or cut the log short.
		log := a.partition(p.Partition)
		if m.touch(p); log == nil || p.TopicID != a.env.TopicID(p.Topic) || p.High > log.Bounds().End {
			m.untrack(p)
		}
	}
	return nil
}
