package partition

import (
	"slices"
	"sort"
)

// epochStart is stored field by field in a checkpoint.
type epochStart struct {
	Epoch  int32
	Offset int64
}

// epochHistory says where each leader epoch that wrote anything began.
type epochHistory []epochStart

func (h *epochHistory) follow(epoch int32, offset int64) {
	if n := len(*h); n == 0 || epoch > (*h)[n-1].Epoch {
		*h = append(*h, epochStart{epoch, offset})
	}
}

// at is a seglog.EpochAt.
func (h epochHistory) at(offset int64) (epoch int32, known bool) {
	later := sort.Search(len(h), func(i int) bool { return h[i].Offset > offset })
	if later == 0 {
		return 0, false
	}
	return h[later-1].Epoch, true
}

// epochs returns the history as it stands from the log's start, with the current
// epoch even if it has written nothing.
func (p *Partition) epochs() (history epochHistory, end int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	history = slices.Clone(p.state.epochs)
	history.follow(p.LeaderEpoch(), p.state.end)
	start, _ := p.log().Range()
	for len(history) > 1 && history[1].Offset <= start {
		history = history[1:]
	}
	history[0].Offset = max(history[0].Offset, start)
	return history, max(p.admitting().end, p.state.end)
}

// EndOfEpoch returns the offset at which an epoch's records end, with the latest
// epoch at or below it. Both are -1 for an epoch that has not begun.
func (p *Partition) EndOfEpoch(epoch int32) (found int32, endOffset int64) {
	history, end := p.epochs()
	later := sort.Search(len(history), func(i int) bool { return history[i].Epoch > epoch })
	switch {
	case epoch == history[len(history)-1].Epoch:
		return epoch, end
	case epoch == -1 || later == len(history):
		return -1, -1
	case later == 0:
		return epoch, history[0].Offset
	default:
		return history[later-1].Epoch, history[later].Offset
	}
}

// FirstEpoch is the leader epoch at the log's start.
func (p *Partition) FirstEpoch() int32 {
	history, _ := p.epochs()
	return history[0].Epoch
}
