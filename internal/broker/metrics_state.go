package broker

import (
	"strconv"
	"time"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/meta"
)

var (
	_ = collect((*Broker).collectPartitions)
	_ = collect((*Broker).collectGroups)
	_ = collect((*Broker).collectTransactions)
	_ = collect((*Broker).collectShares)
	_ = collect((*Broker).collectAudit)
)

var (
	nodeInfo         = metrics.Gauge("weir_node_info", "Always 1.", "cluster", "node")
	partitionsLed    = metrics.Gauge("weir_partitions_led", "Partitions that this node leads, with those of internal topics.")
	partitionsFailed = metrics.Gauge("weir_partitions_failed", "Partitions that this node leads and that take no writes, as their disk failed.")
	topicBytes       = metrics.Gauge("weir_topic_size_bytes", "Size of a topic's records, in the partitions that this node leads.", "topic")
	logStart         = metrics.Gauge("weir_partition_start_offset", "The first offset of a partition that this node leads.", "topic", "partition")
	highWatermark    = metrics.Gauge("weir_partition_high_watermark", "The offset after the last committed record of a partition that this node leads.", "topic", "partition")
	diskBytes        = metrics.Gauge("weir_disk_size_bytes", "Size of the data directory's volume.")
	diskFreeBytes    = metrics.Gauge("weir_disk_free_bytes", "Free space on the data directory's volume.")

	groupCount      = metrics.Gauge("weir_groups", "Groups that this node coordinates.", "type", "state")
	groupMembers    = metrics.Gauge("weir_group_members", "Members of a group that this node coordinates.", "group")
	committedOffset = metrics.Gauge("weir_group_committed_offset", "The committed offset of a group that this node coordinates.", "group", "topic", "partition")
	groupLag        = metrics.Gauge("weir_group_lag", "Offsets from a group's commit to the high watermark, where this node both coordinates the group and leads the partition.", "group", "topic", "partition")

	openTransactions  = metrics.Gauge("weir_transactions_open", "Transactions that this node coordinates, begun and not yet complete.")
	oldestTransaction = metrics.Gauge("weir_transaction_oldest_age_seconds", "Age of the oldest open transaction that this node coordinates, or 0. Readers under read_committed wait for it.")

	shareRecords = metrics.Gauge("weir_share_records", "Offsets in flight for a share group, in the partitions that this node leads.", "group", "topic", "state")
	shareLag     = metrics.Gauge("weir_share_lag", "Offsets that a share group has not finished, where this node has its state and leads the partition.", "group", "topic", "partition")

	auditFindings = metrics.Counter("weir_audit_findings_total", "Findings that the audit has made since the node started.", "kind", "expected")
)

func label(number int32) string { return strconv.Itoa(int(number)) }

func (b *Broker) collectPartitions(_ *sched.Task, s *metrics.Scrape) {
	image := b.Image()
	s.Add(nodeInfo, 1, image.ClusterID(), label(b.nodeID))
	var led, failed int64
	for topic := range image.Topics() {
		var bytes int64
		for index := range topic.Partitions {
			p, err := b.partition(topicWithID(topic.ID), index)
			if err != nil {
				continue
			}
			led, bytes = led+1, bytes+p.Bytes()
			if _, failure := p.Committed(); failure != nil {
				failed++
			}
			if bounds := p.Bounds(); !meta.IsInternal(topic.Name) {
				s.Add(logStart, bounds.Start, topic.Name, label(index))
				s.Add(highWatermark, bounds.HighWatermark, topic.Name, label(index))
			}
		}
		s.Add(topicBytes, bytes, topic.Name)
	}
	s.Add(partitionsLed, led)
	s.Add(partitionsFailed, failed)
	if total, free := b.options.Disk.Space(); total >= 0 {
		s.Add(diskBytes, total)
		s.Add(diskFreeBytes, free)
	}
}

func (b *Broker) collectGroups(t *sched.Task, s *metrics.Scrape) {
	type class struct{ protocol, state string }
	var classes []class
	sizes := map[class]int64{}
	for _, shard := range b.groups.Shards() {
		var census []group.Census
		_, _ = shard.Start(t.Now(), func(m *group.Machine, _ *coord.Op) { census = m.Census() }) // one that is not loaded has nothing to report
		for _, g := range census {
			c := class{string(g.Protocol), g.State}
			if sizes[c]++; sizes[c] == 1 {
				classes = append(classes, c)
			}
			s.Add(groupMembers, int64(g.Members), g.ID)
			for _, commit := range g.Commits {
				s.Add(committedOffset, commit.Offset, g.ID, commit.Topic, label(commit.Index))
				if p, err := b.partition(topicNamed(commit.Topic), commit.Index); err == nil {
					s.Add(groupLag, max(p.Bounds().HighWatermark-max(commit.Offset, 0), 0), g.ID, commit.Topic, label(commit.Index))
				}
			}
		}
	}
	for _, c := range classes {
		s.Add(groupCount, sizes[c], c.protocol, c.state)
	}
}

func (b *Broker) collectTransactions(t *sched.Task, s *metrics.Scrape) {
	open, oldest := b.transactions.CountOpen(t.Now())
	s.Add(openTransactions, open)
	s.AddFloat(oldestTransaction, oldest.Round(time.Millisecond).Seconds())
}

func (b *Broker) collectShares(t *sched.Task, s *metrics.Scrape) {
	views := b.shares.Views("")
	var sizes [window.Archived + 1]int64
	for i, view := range views {
		for _, r := range view.Ranges {
			sizes[r.State] += r.Size()
		}
		if i+1 == len(views) || views[i+1].Group != view.Group || views[i+1].Topic != view.Topic {
			for state, size := range sizes {
				s.Add(shareRecords, size, view.Group, view.Topic, window.State(state).String())
			}
			clear(sizes[:])
		}
	}
	// Stored state also covers a group whose members have not come back since a restart.
	for _, entry := range b.shares.Everything(t.Now()) {
		if p, err := b.partition(topicWithID(entry.TopicID), entry.Partition); err == nil && entry.Start != state.Unresolved {
			s.Add(shareLag, entry.Lag(p.Bounds().HighWatermark), entry.Group, p.Name().Topic, label(entry.Partition))
		}
	}
}

func (b *Broker) collectAudit(_ *sched.Task, s *metrics.Scrape) {
	if b.audit == nil {
		return
	}
	for _, count := range b.audit.Counts() {
		s.Add(auditFindings, count.Findings, string(count.Kind), strconv.FormatBool(count.Expected))
	}
}
