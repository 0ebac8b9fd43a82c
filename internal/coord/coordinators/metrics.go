package coordinators

import (
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
)

var (
	groupCount        = metrics.Gauge("weir_groups", "Groups that this node coordinates.", "type", "state")
	groupMembers      = metrics.Gauge("weir_group_members", "Members of a group that this node coordinates.", "group")
	committedOffset   = metrics.Gauge("weir_group_committed_offset", "The committed offset of a group that this node coordinates.", "group", "topic", "partition")
	groupLag          = metrics.Gauge("weir_group_lag", "Offsets from a group's commit to the high watermark, where this node both coordinates the group and leads the partition.", "group", "topic", "partition")
	openTransactions  = metrics.Gauge("weir_transactions_open", "Transactions that this node coordinates, begun and not yet complete.")
	oldestTransaction = metrics.Gauge("weir_transaction_oldest_age_seconds", "Age of the oldest open transaction that this node coordinates, or 0. Readers under read_committed wait for it.")
	shareRecords      = metrics.Gauge("weir_share_records", "Offsets in flight for a share group, in the partitions that this node leads.", "group", "topic", "state")
	shareLag          = metrics.Gauge("weir_share_lag", "Offsets that a share group has not finished, where this node has its state and leads the partition.", "group", "topic", "partition")
)

// Collect adds the coordinators' metrics to a scrape. It waits for no commit.
func (s *Set) Collect(t *sched.Task, scrape *metrics.Scrape) {
	s.Groups.collect(t, scrape)
	s.Transactions.collect(t, scrape)
	s.Shares.collect(t, scrape)
}

func (gs *Groups) collect(t *sched.Task, scrape *metrics.Scrape) {
	type class struct{ protocol, state string }
	var classes []class
	sizes := map[class]int64{}
	for _, shard := range gs.Runtime.Shards() {
		var census []group.Census
		_, _ = shard.Start(t.Now(), func(m *group.Machine, _ *coord.Op) { census = m.Census() }) // one that is not loaded has nothing to report
		for _, g := range census {
			c := class{string(g.Protocol), g.State}
			sizes[c]++
			if sizes[c] == 1 {
				classes = append(classes, c)
			}
			scrape.Add(groupMembers, int64(g.Members), g.ID)
			for _, commit := range g.Commits {
				scrape.Add(committedOffset, commit.Offset, g.ID, commit.Topic, fmt.Sprint(commit.Index))
				if p, err := gs.catalog.Partition(cluster.Named(commit.Topic), commit.Index); err == nil {
					scrape.Add(groupLag, max(p.Bounds().HighWatermark-max(commit.Offset, 0), 0), g.ID, commit.Topic, fmt.Sprint(commit.Index))
				}
			}
		}
	}
	for _, c := range classes {
		scrape.Add(groupCount, sizes[c], c.protocol, c.state)
	}
}

func (x *Transactions) collect(t *sched.Task, scrape *metrics.Scrape) {
	open, oldest := x.CountOpen(t.Now())
	scrape.Add(openTransactions, open)
	scrape.AddFloat(oldestTransaction, oldest.Round(time.Millisecond).Seconds())
}

func (s *Shares) collect(t *sched.Task, scrape *metrics.Scrape) {
	views := s.Service.Views("")
	var sizes [window.Archived + 1]int64
	for i, view := range views {
		for _, r := range view.Ranges {
			sizes[r.State] += r.Size()
		}
		if i+1 == len(views) || views[i+1].Group != view.Group || views[i+1].Topic != view.Topic {
			for state, size := range sizes {
				scrape.Add(shareRecords, size, view.Group, view.Topic, window.State(state).String())
			}
			clear(sizes[:])
		}
	}
	// Stored state also covers a group whose members have not come back since a restart.
	for _, entry := range s.Service.Everything(t.Now()) {
		if p, err := s.catalog.Partition(cluster.WithID(entry.TopicID), entry.Partition); err == nil && entry.Start != state.Unresolved {
			scrape.Add(shareLag, entry.Lag(p.Bounds().HighWatermark), entry.Group, p.Name().Topic, fmt.Sprint(entry.Partition))
		}
	}
}
