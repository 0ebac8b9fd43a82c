package httpapi

import (
	"errors"
	"math"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/console"
)

// fromConsole gives an endpoint's Kafka errors their HTTP statuses.
func (node Node) fromConsole(serve endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		if err := node.Viewable(); err != nil {
			return nil, statusError{http.StatusServiceUnavailable, err}
		}
		body, err := serve(r)
		switch code, _ := errors.AsType[*kerr.Error](err); {
		case code == nil:
			return body, err
		case console.Forbidden(code):
			return nil, statusError{http.StatusForbidden, err}
		case code == kerr.UnknownTopicOrPartition, code == kerr.GroupIDNotFound, code == kerr.OffsetOutOfRange, code == kerr.BrokerIDNotRegistered:
			return nil, statusError{http.StatusNotFound, err}
		case code == kerr.InvalidRequest:
			return nil, badRequest(err)
		case code.Retriable, code == kerr.BrokerNotAvailable:
			return nil, statusError{http.StatusServiceUnavailable, err}
		}
		return nil, err
	}
}

// overview is the cluster, and what is particular to this node and this user.
type overview struct {
	console.Cluster
	Bootstrap     string `json:"bootstrap"`
	User          string `json:"user"`
	FaultsEnabled bool   `json:"faults_enabled"`
}

func (node Node) cluster(r *http.Request) (any, error) {
	return unlessRefused(readParams(r), func() (overview, error) {
		cluster, err := node.Console.Cluster(r.Context())
		return overview{Cluster: cluster, Bootstrap: node.Bootstrap, User: CallerOf(r.Context()).Principal, FaultsEnabled: node.Rules != nil}, err
	})
}

func (node Node) nodeConfigs(r *http.Request) (any, error) {
	p := readParams(r)
	id := int32(p.pathNumber("node", math.MaxInt32))
	return unlessRefused(p, func() (console.ConfigList, error) { return node.Console.NodeConfigs(r.Context(), id) })
}

func (node Node) topics(r *http.Request) (any, error) {
	p := readParams(r, "search", "internal", "skip", "limit")
	query := console.TopicQuery{Page: p.page(), Search: p.query.Get("search"), Internal: p.flag("internal")}
	return unlessRefused(p, func() (console.TopicList, error) { return node.Console.Topics(r.Context(), query) })
}

func (node Node) topic(r *http.Request) (any, error) {
	p := readParams(r, "skip", "limit")
	page := p.page()
	return unlessRefused(p, func() (console.Topic, error) { return node.Console.Topic(r.Context(), r.PathValue("topic"), page) })
}

func (node Node) topicConfigs(r *http.Request) (any, error) {
	return unlessRefused(readParams(r), func() (console.ConfigList, error) {
		return node.Console.TopicConfigs(r.Context(), r.PathValue("topic"))
	})
}

func (node Node) latestRecords(r *http.Request) (any, error) {
	p := readParams(r, "filter", "limit")
	filter, limit := p.filter(), p.limit()
	return unlessRefused(p, func() (console.LatestRecords, error) {
		return node.Console.Latest(r.Context(), r.PathValue("topic"), filter, limit)
	})
}

func (node Node) write(r *http.Request) (any, error) {
	var record *console.NewRecord
	if err := readBody(r, &record); err != nil {
		return nil, err
	} else if record == nil {
		return nil, badRequest(errors.New(`the body must be a JSON object, such as {"value": {"text": "hello"}}`))
	}
	return node.Console.Write(r.Context(), r.PathValue("topic"), *record)
}

func (node Node) records(r *http.Request) (any, error) {
	p := readParams(r, "offset", "time", "before", "filter", "limit")
	partition := p.partition()
	query := console.RecordQuery{Offset: p.offset("offset"), TimeMillis: p.timeMillis("time"), Before: p.offset("before"), Filter: p.filter(), Limit: p.limit()}
	if query.Offset != nil && query.TimeMillis != nil || query.Before != nil && (query.Offset != nil || query.TimeMillis != nil) {
		p.refuse("give only one of offset, time and before")
	}
	return unlessRefused(p, func() (console.RecordPage, error) {
		return node.Console.Records(r.Context(), r.PathValue("topic"), partition, query)
	})
}

func (node Node) record(r *http.Request) (any, error) {
	p := readParams(r)
	partition, offset := p.partition(), p.pathNumber("offset", math.MaxInt64)
	return unlessRefused(p, func() (console.Record, error) {
		return node.Console.Record(r.Context(), r.PathValue("topic"), partition, offset)
	})
}

func (node Node) readers(r *http.Request) (any, error) {
	p := readParams(r)
	partition := p.partition()
	return unlessRefused(p, func() (console.ReaderList, error) {
		return node.Console.Readers(r.Context(), r.PathValue("topic"), partition)
	})
}

func (node Node) groups(r *http.Request) (any, error) {
	p := readParams(r, "search", "type", "skip", "limit")
	query := console.GroupQuery{Page: p.page(), Search: p.query.Get("search"), Types: p.choices("type", console.GroupTypes...)}
	return unlessRefused(p, func() (console.GroupList, error) { return node.Console.Groups(r.Context(), query) })
}

func (node Node) group(r *http.Request) (any, error) {
	p := readParams(r, "id", "skip", "limit")
	page := p.page()
	if !p.query.Has("id") {
		p.refuse("name the group with ?id=")
	} else if len(p.query.Get("id")) > math.MaxInt16 {
		p.refuse("no group's id is longer than %d bytes", math.MaxInt16)
	}
	return unlessRefused(p, func() (console.Group, error) { return node.Console.Group(r.Context(), p.query.Get("id"), page) })
}

func (node Node) transactions(r *http.Request) (any, error) {
	p := readParams(r, "skip", "limit")
	page := p.page()
	return unlessRefused(p, func() (console.TransactionList, error) { return node.Console.Transactions(r.Context(), page) })
}

func (node Node) audit(r *http.Request) (any, error) {
	p := readParams(r, "group", "topic", "partition", "kind", "offset", "before", "since", "skip", "limit")
	query := console.FindingQuery{
		Page: p.page(), Filter: audit.Filter{Group: p.query.Get("group"), Topic: p.query.Get("topic")}, From: p.offset("offset"), Before: p.offset("before"),
	}
	if !p.query.Has("limit") {
		query.Limit = math.MaxInt32 // a gate in CI must see every finding, and the audit bounds their number
	}
	if partition := p.number("partition", 0, math.MaxInt32); partition != nil {
		query.Partition = new(int32(*partition))
	}
	if p.query.Has("kind") {
		var err error
		query.Kind, err = audit.ParseKind(p.query.Get("kind"))
		if err != nil {
			p.refuse("%w", err)
		}
	}
	if p.query.Has("since") {
		var err error
		query.Since, err = audit.ParseMark(p.query.Get("since"))
		if err != nil {
			p.refuse("%w", err)
		}
	}
	return unlessRefused(p, func() (console.FindingList, error) { return node.Console.Findings(r.Context(), query) })
}

func (node Node) mark(r *http.Request) (any, error) {
	return unlessRefused(readParams(r), func() (console.Mark, error) { return node.Console.Mark(r.Context()) })
}
