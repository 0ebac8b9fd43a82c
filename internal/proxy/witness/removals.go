package witness

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

func (w *Witness) deleteOffsets(t hold, request *kmsg.OffsetDeleteRequest) Sequel {
	return byTool(t, w, request.Group, func(g *group, response *kmsg.OffsetDeleteResponse) {
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				if response.ErrorCode == 0 && row.ErrorCode == 0 {
					w.removeCommit(g, event.Partition{Topic: topic.Topic, Index: row.Partition}, event.RemovedOnRequest)
				}
			}
		}
	})
}

// removeCommit needs the lock.
func (w *Witness) removeCommit(g *group, p event.Partition, reason event.RemovalReason) {
	if previous := g.moveCommit(p, -1); previous >= 0 {
		w.emit(event.OffsetRemoved{Group: g.id, Partition: p, Offset: previous, Reason: reason})
	}
}

func (w *Witness) deleteGroups(t hold, request *kmsg.DeleteGroupsRequest) Sequel {
	var sequels []Sequel
	for _, id := range request.Groups {
		sequel := byTool(t, w, id, func(g *group, response *kmsg.DeleteGroupsResponse) {
			if slices.ContainsFunc(response.Groups, func(row kmsg.DeleteGroupsResponseGroup) bool { return row.Group == id && row.ErrorCode == 0 }) {
				w.removeOffsets(g)
			}
		})
		if sequel != nil {
			sequels = append(sequels, sequel)
		}
	}
	return func(t *sched.Task, response kmsg.Response) {
		for _, sequel := range sequels {
			sequel(t, response)
		}
	}
}

// removeOffsets needs the lock.
func (w *Witness) removeOffsets(g *group) {
	for _, name := range slices.Sorted(maps.Keys(g.topics)) {
		for _, index := range slices.Sorted(maps.Keys(g.topics[name].commits)) {
			w.removeCommit(g, event.Partition{Topic: name, Index: index}, event.RemovedWithGroup)
		}
		w.removeShares(g, name, event.RemovedWithGroup)
	}
}
