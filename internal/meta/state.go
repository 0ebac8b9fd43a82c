package meta

import "github.com/weirmq/weir/internal/config"

// State is the metadata as the log has built it so far. One lock must guard it and its drafts.
type State struct {
	current *Image
	// shared is true once current has been handed out, and must be forked before it changes.
	shared bool
}

// NewState returns the empty state of a node with these static settings.
func NewState(static config.Values) *State { return &State{current: newImage(static)} }

// Replay applies the log's next record. After an error the state must be discarded.
func (s *State) Replay(record Record) error {
	if s.shared {
		s.current, s.shared = s.current.fork(), false
	}
	return s.current.apply(record)
}

// Image returns the metadata as it now stands.
func (s *State) Image() *Image {
	s.shared = true
	return s.current
}

// Draft starts a set of changes. The state itself changes only when their records are replayed.
func (s *State) Draft() *Draft { return &Draft{Image: s.current.fork()} }
