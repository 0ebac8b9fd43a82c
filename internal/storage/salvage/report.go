package salvage

import (
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Report is what was found in a data directory. Its JSON is part of Weir's interface.
type Report struct {
	Logs    int   `json:"logs"`
	Batches int64 `json:"batches"`
	Bytes   int64 `json:"bytes"`
	// Damages is empty if the directory is sound.
	Damages []Damage `json:"damages"`
	// Notes are what is worth knowing and no damage.
	Notes []string `json:"notes"`
	// SetAsideIn is where a salvage put what it took out.
	SetAsideIn string `json:"set_aside_in,omitempty"`
	// InCluster is set for the directory of a cluster's node, which must be neither restored nor salvaged.
	InCluster bool `json:"-"`
}

// Kind is what a damaged file holds.
type Kind string

// The kinds of Damage.
const (
	Records  Kind = "records"
	Derived  Kind = "derived" // an index or a checkpoint
	Journal  Kind = "journal"
	Metadata Kind = "metadata"
)

// Damage is one fault, and what a salvage does about it.
type Damage struct {
	Kind  Kind   `json:"kind"`
	File  string `json:"file"`
	Byte  int64  `json:"byte"`
	Bytes int64  `json:"bytes"`
	Cause string `json:"cause"`
	// Topic and Partition are absent outside a topic's files.
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	// LostOffsets have no sound copy. RestoredOffsets have one in the journal.
	LostOffsets     []Offsets `json:"lost_offsets"`
	RestoredOffsets []Offsets `json:"restored_offsets"`
	Remedy          string    `json:"remedy"`
}

// Offsets is a run of them, with both ends included.
type Offsets struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

func (r *Report) add(d Damage, lost, restored []seglog.Offsets) {
	d.LostOffsets, d.RestoredOffsets = convert(lost), convert(restored)
	r.Damages = append(r.Damages, d)
}

func convert(runs []seglog.Offsets) []Offsets {
	converted := make([]Offsets, len(runs))
	for i, run := range runs {
		converted[i] = Offsets(run)
	}
	return converted
}
