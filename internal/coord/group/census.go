package group

import "github.com/weirmq/weir/internal/base/event"

// Census is a group with its committed offsets.
type Census struct {
	ID string
	Status
	Commits []Commit
}

// Commit is an offset that is in force.
type Commit struct {
	event.Partition
	Offset int64
}

// Census lists every group by id. Unlike a fetch of offsets, it tells the audit nothing.
func (m *Machine) Census() []Census {
	image := m.currentImage()
	var all []Census
	for _, id := range m.groups.Keys() {
		status, _ := m.Status(id) // it fails only for a missing group
		census := Census{ID: id, Status: status}
		for _, slot := range m.offsets.ofGroup(id) {
			if offset := slot.inForce(image.Topic(slot.partition.Topic)); offset != nil {
				census.Commits = append(census.Commits, Commit{slot.partition, offset.Offset})
			}
		}
		all = append(all, census)
	}
	return all
}
