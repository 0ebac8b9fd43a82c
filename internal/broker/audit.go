package broker

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/locallog"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

// ErrAuditOff is the answer of a node that keeps no audit.
var ErrAuditOff = errors.New("the audit is off; start the broker without weir.audit.enable=false")

// observeForAudit must come before anything takes a copy of the observer.
func (b *Broker) observeForAudit() {
	if !config.AuditEnable.Get(b.options.Settings) {
		return
	}
	outer := b.options.Observer
	b.options.Observer = func(at time.Time, e event.Event) {
		if b.audit != nil {
			b.audit.Observe(at, e)
		}
		outer.Emit(at, e)
	}
	b.storage.Observer = b.options.Observer
}

func (b *Broker) openAudit(t *sched.Task) error {
	isOn := config.AuditEnable.Get(b.options.Settings)
	if _, err := b.options.Disk.List(datadir.Audit); !isOn && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	store, err := b.openOwnLog(t, datadir.Audit, !b.options.NoFsync)
	if err != nil {
		return err
	}
	if !isOn {
		return audit.NoteSkippedRun(t, locallog.Store{Log: store})
	}
	b.audit, err = audit.Open(t, audit.Env{
		Scope: b.background, Logger: b.logger, Logs: auditedLogs{b}, Store: locallog.Store{Log: store}, Cluster: b.auditCluster(),
		Delivered: func(e event.Delivered) { b.emit(e) }, MemoryBytes: b.options.memoryBytes() / 8,
	})
	return err
}

// auditedLogs is the audit's view of this node's topics.
type auditedLogs struct{ broker *Broker }

func (l auditedLogs) Topics() (topics []audit.Topic) {
	image := l.broker.Image()
	for topic := range image.Topics() {
		if !meta.IsInternal(topic.Name) {
			topics = append(topics, audit.Topic{Name: topic.Name, DigestsWrites: config.AuditDuplicateWrites.Get(image.TopicValues(topic))})
		}
	}
	return topics
}

func (l auditedLogs) TopicID(name string) string {
	if topic := l.broker.Image().Topic(name); topic != nil {
		return meta.FormatID(topic.ID)
	}
	return ""
}

func (l auditedLogs) Partitions(topic string) int32 { return int32(len(l.broker.Replicas(topic))) }

func (l auditedLogs) Log(name event.Partition) audit.Log {
	held, _ := l.broker.catalog.Load().topics.Get(name.Topic)
	if name.Index < 0 || int(name.Index) >= len(held.logs) || held.logs[name.Index] == nil {
		return nil
	}
	return locallog.Log{Replica: held.logs[name.Index], Term: func() *partition.Partition { return held.led(name.Index) }}
}

func (b *Broker) closeAudit(t *sched.Task) error {
	if b.audit == nil {
		return nil
	}
	return b.audit.Close(t)
}

// Audit returns the findings, covering every request answered before the call.
func (b *Broker) Audit(t *sched.Task, filter audit.Filter) (audit.Report, error) {
	if b.audit == nil {
		return audit.Report{}, ErrAuditOff
	}
	if filter.Since > b.audit.Mark() {
		return audit.Report{}, audit.ErrUnknownMark
	}
	if b.cluster != nil {
		return b.gatherAudit(t, filter)
	}
	return b.audit.Report(t, filter)
}

// MarkAudit sets a mark on every node, from which a later report can start.
func (b *Broker) MarkAudit(t *sched.Task) (int64, error) {
	if b.audit == nil {
		return 0, ErrAuditOff
	}
	lastMarks, down, err := readAuditMark.callAll(b, t, none{})
	if err != nil || len(down) > 0 {
		return 0, cmp.Or(err, markRefusal(down))
	}
	mark := audit.NextMark(slices.Max(lastMarks), t.Now())
	_, down, err = setAuditMark.callAll(b, t, mark)
	return mark, cmp.Or(err, markRefusal(down))
}

// markRefusal is needed because a node that missed a mark would file its later findings before it.
func markRefusal(down []int32) error {
	if len(down) == 0 {
		return nil
	}
	return errcode.New(kerr.BrokerNotAvailable, "node %d is down, and a mark must reach every node; start it, or remove it from the cluster", down[0])
}

// reportInjectedRefusal tells observers of a commit that a fault refused before any coordinator saw it.
func (b *Broker) reportInjectedRefusal(client event.Client, request kmsg.Request, response kmsg.Response) {
	commit, isCommit := request.(*kmsg.OffsetCommitRequest)
	refusal, _ := response.(*kmsg.OffsetCommitResponse)
	if !isCommit || refusal == nil || len(refusal.Topics) == 0 || len(refusal.Topics[0].Partitions) == 0 {
		return
	}
	member := event.GroupMember{Client: client, Group: commit.Group, MemberID: commit.MemberID}
	for _, topic := range commit.Topics {
		name := topic.Topic
		if name == "" {
			name = b.topicName(topic.TopicID)
		}
		for _, row := range topic.Partitions {
			b.emit(event.CommitRefused{
				GroupMember: member, Partition: event.Partition{Topic: name, Index: row.Partition},
				Offset: row.Offset, ErrorCode: refusal.Topics[0].Partitions[0].ErrorCode,
			})
		}
	}
}
