package server

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/proxy"
	"github.com/weirmq/weir/internal/proxy/upstream"
	"github.com/weirmq/weir/internal/security/acl"
)

func (p *Proxy) endpoints(plan config.Listener) httpEndpoints {
	return func(values config.Values) (httpapi.Node, bool) {
		login := p.viewers.login(p.options.AnonymousHTTP, authenticates(values, []config.Listener{plan}), func(subject []byte) (string, error) {
			return conn.CertificatePrincipal(values.ForListener(config.HTTPListener), subject)
		})
		ofUsers := proxySource{p, p.advertisedHost(plan), p.viewers.of}
		ofAll := proxySource{p, ofUsers.host, func(context.Context) (viewer, error) { return p.viewers.ownViewer(), nil }}
		return httpapi.Node{
			Login: login, Console: p.newConsole(ofUsers, ofAll), Collect: p.collect,
			Ready: p.asking((*proxy.Proxy).Ready), Viewable: p.asking(func(*proxy.Proxy) error { return nil }),
			MayInject: func(ctx context.Context) error { return p.requireOfCluster(ctx, acl.Alter) },
			MayProfile: func(ctx context.Context) error {
				if !config.HTTPProfiles.Get(values) {
					return errors.New("profiles are off; start the proxy with --set weir.http.pprof.enable=true")
				}
				return p.requireOfCluster(ctx, acl.Alter)
			},
			Intervene: func(_ context.Context, i fault.Intervention) (string, error) {
				return "", errcode.New(kerr.InvalidRequest, "a proxy cannot %s, as it changes nothing in its cluster; add a rule that drops, delays or fails requests", i.Verb)
			},
		}, login.Required
	}
}

func (p *Proxy) asking(question func(*proxy.Proxy) error) func() error {
	return func() error {
		_, err := enter(context.Background(), &p.doorway, func(node *proxy.Proxy, _ *sched.Task) (any, error) { return nil, question(node) })
		return err
	}
}

func allows(operations int32, wanted acl.Operation) bool { return operations&(1<<wanted) != 0 }

// requireOfCluster asks whether the viewer may do something with the cluster. One whom the operator has let in
// may. While a cluster that knows no names is down, anybody may describe it, since that is when metrics are wanted most.
func (p *Proxy) requireOfCluster(ctx context.Context, wanted acl.Operation) error {
	who, err := p.viewers.of(ctx)
	if err != nil || who.isBorrowing {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, p.options.Upstream.Timeout)
	defer cancel()
	response, err := who.Request(ctx, upstream.AnyBroker, &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true})
	switch {
	case err != nil && who.isAnonymous && wanted == acl.Describe:
		return nil
	case err != nil:
		return errcode.New(kerr.BrokerNotAvailable, "the cluster does not say what you may do: %w", err)
	case !allows(response.(*kmsg.DescribeClusterResponse).ClusterAuthorizedOperations, wanted):
		return errcode.New(kerr.ClusterAuthorizationFailed, "this needs %s on the cluster; ask for an ACL that allows it", wanted)
	}
	return nil
}

func (p *Proxy) collect(ctx context.Context, scrape *metrics.Scrape) error {
	if err := p.requireOfCluster(ctx, acl.Describe); err != nil {
		return err
	}
	host.Collect(scrape)
	isReady := int64(0)
	if p.asking(func(node *proxy.Proxy) error {
		node.Collect(scrape)
		return node.Ready()
	})() == nil {
		isReady = 1
	}
	scrape.Add(readiness, isReady)
	return nil
}

// proxySource is a proxy's cluster as the console sees it.
type proxySource struct {
	*Proxy
	// host is shown in place of the brokers' own.
	host     string
	viewerOf func(context.Context) (viewer, error)
}

func (s proxySource) Ask(ctx context.Context, node int32, request kmsg.Request) (kmsg.Response, error) {
	who, err := s.viewerOf(ctx)
	if err == nil && !upstream.IsRead(request) {
		err = s.MayWrite(ctx)
	}
	if err != nil {
		return nil, err
	}
	response, err := who.Request(ctx, node, request)
	if err != nil {
		return nil, err
	}
	if metadata, isMetadata := response.(*kmsg.MetadataResponse); isMetadata {
		for i := range metadata.Topics {
			metadata.Topics[i].TopicID = upstream.IDOf(&metadata.Topics[i])
		}
	}
	return enter(ctx, &s.doorway, func(node *proxy.Proxy, t *sched.Task) (kmsg.Response, error) {
		node.Rewrite(t.Now(), response, s.host)
		return response, nil
	})
}

func (s proxySource) MayWrite(ctx context.Context) error {
	who, err := s.viewerOf(ctx)
	switch {
	case err != nil:
		return err
	case !s.options.EnableWrites:
		return errcode.New(kerr.TopicAuthorizationFailed, "the console of a proxy only reads; start the proxy with --enable-writes")
	case who.isBorrowing:
		return errcode.New(kerr.TopicAuthorizationFailed, "the proxy's own login only reads; to write, log in as a user of the cluster")
	}
	return nil
}

// AskTimeout implements console.DistantSource.
func (s proxySource) AskTimeout() time.Duration { return s.options.Upstream.Timeout }

func (s proxySource) Now() time.Time { return time.Now() }

func (s proxySource) EachRecord(ctx context.Context, b batch.Batch, visit func(*batch.Record) bool) error {
	if b.Codec() == batch.None {
		return b.Each(visit)
	}
	_, err := enter(ctx, &s.doorway, func(node *proxy.Proxy, t *sched.Task) (any, error) {
		return nil, node.Auditor.Inflating().Each(t, b, visit)
	})
	return err
}

func (s proxySource) Audit(ctx context.Context, filter audit.Filter) (audit.Report, error) {
	who, err := s.viewerOf(ctx)
	if err != nil {
		return audit.Report{}, err
	}
	report, err := enter(ctx, &s.doorway, func(node *proxy.Proxy, t *sched.Task) (audit.Report, error) { return node.Auditor.Report(t, filter) })
	report.IsForProxysLogin = who.isBorrowing || who.isAnonymous
	return report, err
}

func (s proxySource) MarkAudit(ctx context.Context) (int64, error) {
	return enter(ctx, &s.doorway, func(node *proxy.Proxy, t *sched.Task) (int64, error) { return node.Auditor.Mark(t) })
}

// ShareViews has none, as no request tells which of a share group's records are locked.
func (s proxySource) ShareViews(context.Context, string) ([]share.View, error) { return nil, nil }

func (s proxySource) Integrity(context.Context, int32) (console.Integrity, error) {
	return console.Integrity{}, errors.ErrUnsupported
}

func (s proxySource) History(ctx context.Context, query history.Query) (history.Report, error) {
	return enter(ctx, &s.doorway, func(node *proxy.Proxy, t *sched.Task) (history.Report, error) {
		if err := s.mayRead(ctx, t, node, query.TopicID); err != nil {
			return history.Report{}, err
		}
		return node.Auditor.History(t, query)
	})
}

// mayRead asks the cluster whether the viewer may read a topic.
func (s proxySource) mayRead(ctx context.Context, t *sched.Task, node *proxy.Proxy, topicID [16]byte) error {
	who, err := s.viewerOf(ctx)
	if err != nil {
		return err
	}
	first := node.Cluster.Find(t, upstream.Ref{ID: topicID}, 0)
	if first == nil {
		return errcode.New(kerr.UnknownTopicOrPartition, "the topic has been deleted, or the proxy's own login may not describe it")
	}
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &first.Name.Topic}}, IncludeTopicAuthorizedOperations: true}
	response, err := upstream.Ask[*kmsg.MetadataResponse](t, taskClient{who}, node.Cluster.Timeout(), upstream.AnyBroker, request)
	switch {
	case err != nil:
		return errcode.New(kerr.BrokerNotAvailable, "%w", err)
	case len(response.Topics) != 1 || !allows(response.Topics[0].AuthorizedOperations, acl.Read):
		return errcode.New(kerr.TopicAuthorizationFailed, "a trace needs %s on the topic; ask for an ACL that allows it", acl.Read)
	}
	return nil
}

func (s proxySource) SearchKey(ctx context.Context, search history.KeySearch) (history.Matches, error) {
	who, err := s.viewerOf(ctx)
	if err != nil {
		return history.Matches{}, err
	}
	return enter(ctx, &s.doorway, func(node *proxy.Proxy, t *sched.Task) (history.Matches, error) {
		return node.Auditor.SearchKey(t, taskClient{who}, search)
	})
}
