package window

// Stored is a range as it outlives the broker. Its state is never Acquired.
type Stored struct {
	First, Last int64
	State       State
	Deliveries  int16
}

// Store returns what must survive a restart. As in Kafka, a held record is stored as
// it was before it was acquired, and one that has never come back is left out.
func (w *Window) Store() []Stored {
	var stored []Stored
	var previousLot lot
	for i := range w.ranges {
		r := &w.ranges[i]
		s := Stored{First: r.First, Last: r.Last, State: r.State, Deliveries: r.Deliveries}
		if s.State == Acquired {
			s.State, s.Deliveries = Available, s.Deliveries-1
		}
		if s.State == Available && s.Deliveries == 0 {
			continue
		}
		if n := len(stored) - 1; n >= 0 && r.lot == previousLot &&
			stored[n].Last+1 == s.First && stored[n].State == s.State && stored[n].Deliveries == s.Deliveries {
			stored[n].Last = s.Last
			continue
		}
		stored, previousLot = append(stored, s), r.lot
	}
	return stored
}

// Restore returns the window that begins at start. The ranges must ascend from there.
func Restore(start int64, stored []Stored, rules Rules) *Window {
	w := &Window{start: start, next: start}
	for _, s := range stored {
		w.extendTo(s.First - 1)
		r := Range{First: s.First, Last: s.Last, State: s.State, Deliveries: s.Deliveries}
		r.Rejected = r.State == Archiving && r.Deliveries < rules.DeliveryLimit
		if r.State == Available {
			r.lot = lot{r.First, r.Size()}
		}
		w.ranges, w.next = append(w.ranges, r), r.Last+1
	}
	w.tidy()
	return w
}
