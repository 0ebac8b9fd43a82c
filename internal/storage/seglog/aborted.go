package seglog

import "sort"

// Aborted is one aborted transaction. It is indexed in the segment of its marker.
type Aborted struct {
	ProducerID   int64
	FirstOffset  int64
	MarkerOffset int64
	// StableOffset is where the oldest transaction still open after the marker began,
	// or the offset after the marker. No later entry begins below it.
	StableOffset int64
}

func (a *Aborted) row() row { return row{a.MarkerOffset, a.ProducerID, a.FirstOffset, a.StableOffset} }

func abortedOf(r row) Aborted {
	return Aborted{MarkerOffset: r[0], ProducerID: r[1], FirstOffset: r[2], StableOffset: r[3]}
}

// AbortedIn lists, in the order of their markers, the aborted transactions that
// begin below before and end at or after from.
func (l *Log) AbortedIn(from, before int64) ([]Aborted, error) {
	l.mu.Lock()
	var views []view
	for _, s := range l.from(from) {
		if s.aborted.rows() > 0 {
			views = append(views, s.view())
		}
	}
	l.mu.Unlock()
	defer releaseAll(views)

	var found []Aborted
	for i := range views {
		index := &views[i].aborted
		next, _, err := index.search(func(r row) bool { return abortedOf(r).MarkerOffset < from })
		if err != nil {
			return nil, err
		}
		for ; next < index.rows(); next++ {
			r, err := index.row(next)
			if err != nil {
				return nil, err
			}
			a := abortedOf(r)
			if a.FirstOffset < before {
				found = append(found, a)
			}
			if a.StableOffset >= before {
				return found, nil
			}
		}
	}
	return found, nil
}

// AbortedSet answers whether a producer's batch belongs to an aborted transaction.
type AbortedSet map[int64][]Aborted

// NewAbortedSet indexes the result of AbortedIn.
func NewAbortedSet(transactions []Aborted) AbortedSet {
	set := AbortedSet{}
	for _, a := range transactions {
		set[a.ProducerID] = append(set[a.ProducerID], a)
	}
	return set
}

// Find returns the aborted transaction of that producer that holds offset, its
// marker included, or nil.
func (s AbortedSet) Find(producerID, offset int64) *Aborted {
	own := s[producerID]
	i := sort.Search(len(own), func(i int) bool { return own[i].MarkerOffset >= offset })
	if i == len(own) || own[i].FirstOffset > offset {
		return nil
	}
	return &own[i]
}
