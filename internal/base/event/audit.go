package event

import "time"

// Delivered is a run of Served records, once the audit has worked out whom they were for.
// It comes up to a second after them, or later if the audit had to wait for a commit.
// A share group has none, as ShareAcquired names its group.
type Delivered struct {
	// GroupMember has only its Client set for a reader that the audit knows no group of.
	GroupMember
	Partition
	FirstOffset, LastOffset int64
	// FirstAt and LastAt are when the first and the last response of the run were made.
	FirstAt, LastAt time.Time
	// Inferred is set if another client with the same id and address may have been the reader.
	Inferred bool
}

func (Delivered) Kind() string { return "delivered" }
