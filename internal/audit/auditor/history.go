package auditor

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

func (a *Auditor) historyEnv() history.Env {
	return history.Env{
		Host: a.env.Scope.Host(), Logger: a.env.Logger, TopicID: a.tracedTopicID,
		Store:    history.Directory{Disk: a.env.Disk, Path: datadir.History},
		MaxBytes: config.AuditHistoryBytes.Get(a.env.Settings),
		CatchUp:  a.passOnCommits,
	}
}

// passOnCommits gives the history the commits that wait in the audit's backlog.
func (a *Auditor) passOnCommits() {
	if a.audit != nil {
		a.audit.PassOnCommits()
	}
}

// tracedTopicID leaves out the internal topics, whose records no client writes.
func (a *Auditor) tracedTopicID(name string) (id [16]byte, exists bool) {
	if !a.catalog.IsLoaded() || meta.IsInternal(name) {
		return id, false
	}
	topic := a.catalog.Image().Topic(name)
	if topic == nil {
		return id, false
	}
	return topic.ID, true
}

// Permission refuses a topic that the asker may not read. Whether a search finds a key is as secret as the records are.
type Permission func(topic string) error

func (a *Auditor) mayTrace(mayRead Permission, topicID [16]byte) error {
	if a.history == nil {
		return ErrOff
	}
	topic := a.catalog.Image().TopicByID(topicID)
	if topic == nil {
		return errcode.New(kerr.UnknownTopicOrPartition, "the topic has been deleted")
	}
	return mayRead(topic.Name)
}

// nodeHistory is one node's part of a history.Report.
type nodeHistory struct {
	Answer history.Answer `json:"Answer"`
	Off    bool           `json:"Off"`
}

// History asks every node what it saw. The report has all groups, whichever the asker may describe.
// It has the deliveries that the audit has reported, which are all of them after a call of Report.
func (a *Auditor) History(t *sched.Task, mayRead Permission, query history.Query) (history.Report, error) {
	if err := a.mayTrace(mayRead, query.TopicID); err != nil {
		return history.Report{}, err
	}
	var report history.Report
	for _, answer := range a.calls.query.OnEach(t, query) {
		if reason := reasonForSilence(answer); reason != "" {
			report.Silent = append(report.Silent, history.SilentNode{Node: answer.Node, Reason: reason})
			continue
		}
		answer.Response.Answer.Node = answer.Node
		report.Answers = append(report.Answers, answer.Response.Answer)
	}
	return report, t.Err()
}

func reasonForSilence(answer cluster.Answer[nodeHistory]) string {
	switch {
	case errcode.Of(answer.Err) == kerr.BrokerNotAvailable.Code:
		return "is down"
	case answer.Err != nil:
		return "does not answer (" + answer.Err.Error() + ")"
	case answer.Response.Off:
		return "has its audit off"
	default:
		return ""
	}
}

func (a *Auditor) serveQuery(t *sched.Task, _ int32, query history.Query) (nodeHistory, error) {
	if a.history == nil {
		return nodeHistory{Off: true}, nil
	}
	answer, err := a.history.Query(t, query)
	return nodeHistory{Answer: answer}, err
}

// SearchKey runs a search where its partition is led, so that no records cross the network.
func (a *Auditor) SearchKey(t *sched.Task, mayRead Permission, search history.KeySearch) (history.Matches, error) {
	if err := a.mayTrace(mayRead, search.TopicID); err != nil {
		return history.Matches{}, err
	}
	return a.calls.search.Hastily().AskOne(t, search, cluster.PartitionID{TopicID: search.TopicID, Index: search.Partition})
}

func serveSearch(_ *sched.Task, search history.KeySearch, p *partition.Partition) (cluster.Awaited[history.Matches], error) {
	return func(t *sched.Task) (history.Matches, error) {
		return search.Run(func(visit func(batch.Batch) error) error { return p.Scan(t, search.From, visit) })
	}, nil
}
