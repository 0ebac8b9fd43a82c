package auditor

import (
	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
)

type calls struct {
	relay    cluster.Call[audit.Parcel, cluster.None]
	drain    cluster.Call[cluster.None, bool]
	report   cluster.Call[audit.Filter, audit.Report]
	readMark cluster.Call[cluster.None, int64]
	setMark  cluster.Call[int64, cluster.None]
	query    cluster.Call[history.Query, nodeHistory]
	search   cluster.LeadersCall[history.KeySearch, history.Matches]
}

func (a *Auditor) declareCalls(all *cluster.Calls) {
	a.calls = calls{
		relay:    cluster.Declare(all, "audit.relay", a.serveParcel),
		drain:    cluster.Declare(all, "audit.catch-up", a.serveDrain),
		report:   cluster.Declare(all, "audit.report", a.serveReport),
		readMark: cluster.Declare(all, "audit.mark", a.serveMark),
		setMark:  cluster.Declare(all, "audit.set-mark", a.serveNewMark),
		query:    cluster.Declare(all, "history.query", a.serveQuery),
		search:   cluster.DeclareForLeaders(all, "history.search", cluster.Repeatable, serveSearch),
	}
}

func (a *Auditor) serveParcel(t *sched.Task, from int32, parcel audit.Parcel) (cluster.None, error) {
	parcel, err := parcel.Unpacked()
	if err == nil && a.audit != nil {
		a.audit.Receive(t, from, parcel)
	}
	return cluster.None{}, err
}

// serveDrain answers whether the caller now has all that this node has seen.
func (a *Auditor) serveDrain(t *sched.Task, from int32, _ cluster.None) (bool, error) {
	return a.audit == nil || a.audit.Drain(t, from), nil
}

func (a *Auditor) serveReport(t *sched.Task, _ int32, filter audit.Filter) (audit.Report, error) {
	if a.audit == nil {
		return audit.Report{BlindSpots: []audit.BlindSpot{audit.BlindSpotOfSwitchedOff(a.env.Node.Router.Self())}}, nil
	}
	return a.audit.Report(t, filter)
}

func (a *Auditor) serveMark(*sched.Task, int32, cluster.None) (int64, error) {
	if a.audit == nil {
		return 0, nil
	}
	return a.audit.Mark(), nil
}

func (a *Auditor) serveNewMark(t *sched.Task, _ int32, mark int64) (cluster.None, error) {
	if a.audit == nil {
		return cluster.None{}, nil
	}
	return cluster.None{}, a.audit.SetMark(t, mark)
}
