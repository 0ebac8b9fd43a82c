package httpapi_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/weirtest"
)

func TestATraceTellsEachTimeThatARecordWasServed(t *testing.T) {
	for name, start := range map[string]func(*testing.T, ...weirtest.Option) *weirtest.Broker{
		"one node": func(t *testing.T, options ...weirtest.Option) *weirtest.Broker { return weirtest.New(t, options...) },
		"three nodes": func(t *testing.T, options ...weirtest.Option) *weirtest.Broker {
			return weirtest.NewCluster(t, 3, options...).Broker
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, weirtest.WithHTTP(), weirtest.WithTopic("t", 1), weirtest.WithDataDir(t.TempDir()))
			s := site{t: t, url: b.URL(), kafka: b.Addr()}
			s.produce(s.connect(), keyed("other", "a"), keyed("k", "b"))
			consume := func(group, client string, commit bool) {
				member := s.connect(kgo.ClientID(client), kgo.ConsumerGroup(group), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit())
				defer member.Close()
				records := s.poll(member, 2)
				if commit {
					s.check(member.CommitRecords(t.Context(), records...))
				}
			}
			consume("billing", "first", false)
			consume("billing", "second", true)
			consume("mail", "mailer", true)
			s.poll(s.connect(kgo.ClientID("loner"), kgo.ConsumeTopics("t")), 2)

			want := map[string][]string{
				"":        {`served to client "loner"`},
				"billing": {`served to client "first"`, `served to client "second"`, `passed by the commit of offset 2, from client "second"`},
				"mail":    {`served to client "mailer"`, `passed by the commit of offset 2, from client "mailer"`},
			}
			traced := s.search("t", "k", 1).Records[0]
			s.want("the groups' steps", textsByGroup(traced), want)
			if len(traced.Findings) != 1 || traced.Findings[0].Kind != "redelivered" || traced.Findings[0].Group != "billing" {
				t.Errorf("the findings are %+v", traced.Findings)
			}

			b.Restart()
			var trace console.Trace
			s.await("a whole answer", func() bool {
				trace = s.search("t", "k", 1)
				return len(trace.Problems) == 0
			})
			s.want("the steps after a restart", textsByGroup(trace.Records[0]), want)
		})
	}
}

func textsByGroup(traced console.RecordTrace) map[string][]string {
	byGroup := map[string][]string{}
	for _, group := range traced.Groups {
		byGroup[group.Group] = texts(group.Steps)
	}
	return byGroup
}
