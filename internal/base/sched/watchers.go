package sched

import "slices"

// indexedAbove is where a search of the list costs more than a map.
const indexedAbove = 32

// Watchers is a set of signals to notify together. Its owner's lock guards it.
type Watchers struct {
	entries []watcher
	index   map[*Signal]int // nil while there are few
}

type watcher struct {
	signal *Signal
	times  int
}

func (w *Watchers) find(s *Signal) int {
	if w.index == nil {
		return slices.IndexFunc(w.entries, func(entry watcher) bool { return entry.signal == s })
	} else if i, ok := w.index[s]; ok {
		return i
	}
	return -1
}

// Add registers s. A signal added twice must be removed twice.
func (w *Watchers) Add(s *Signal) {
	if i := w.find(s); i >= 0 {
		w.entries[i].times++
		return
	}
	w.entries = append(w.entries, watcher{s, 1})
	if w.index == nil && len(w.entries) > indexedAbove {
		w.index = map[*Signal]int{}
	}
	for i := len(w.index); w.index != nil && i < len(w.entries); i++ {
		w.index[w.entries[i].signal] = i
	}
}

// Remove forgets s, if it is registered.
func (w *Watchers) Remove(s *Signal) {
	i, last := w.find(s), len(w.entries)-1
	if i < 0 {
		return
	}
	w.entries[i].times--
	if w.entries[i].times > 0 {
		return
	}
	if w.index != nil {
		w.index[w.entries[last].signal] = i
		delete(w.index, s)
	}
	w.entries[i], w.entries[last] = w.entries[last], watcher{}
	w.entries = w.entries[:last]
	if last == 0 {
		w.index = nil
	}
}

// Notify notifies every registered signal.
func (w *Watchers) Notify() {
	for _, entry := range w.entries {
		entry.signal.Notify()
	}
}
