package broker_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/security/acl"
)

var update = flag.Bool("update", false, "rewrite the table in docs/acls.md")

// openAPIs need no ACL.
var openAPIs = []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}

// accessCase is a request that is allowed with all of needs, and denied without any one of them.
type accessCase struct {
	request kmsg.Request
	needs   []right
	// from and upTo bound the versions, where they are not 0.
	from, upTo int16
	// shows is for a listing, which a denial leaves without an error and without its item.
	shows func(kmsg.Response) bool
}

func TestEveryAPIIsGuarded(t *testing.T) {
	t.Parallel()
	for _, api := range broker.APIs() {
		if slices.Contains(openAPIs, api.Key) {
			continue
		}
		t.Run(api.Key.Name(), func(t *testing.T) {
			withACLs(t, nil, func(r *accessRig) {
				r.furnish()
				cases := slices.DeleteFunc(accessCases(r), func(c accessCase) bool { return c.request.Key() != api.Key.Int16() })
				for version := max(api.MinVersion, min(api.MaxVersion, 1)); version <= api.MaxVersion; version++ {
					tried := false
					for i, c := range cases {
						if version >= c.from && (c.upTo == 0 || version <= c.upTo) {
							c.request.SetVersion(version)
							r.try(fmt.Sprintf("User:case-%d", i), c)
							tried = true
						}
					}
					if !tried {
						t.Errorf("v%d has no case in accessCases", version)
					}
				}
			})
		})
	}
}

// furnish gives the listings something to list: the group "g", and the transaction "x".
func (r *accessRig) furnish() {
	r.Helper()
	r.do(&kmsg.OffsetCommitRequest{Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "t", TopicID: r.id("t"), Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)},
	}})
	r.do(&kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKeys: []string{"x"}})
	r.do(&kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1})
}

func (r *accessRig) try(principal string, c accessCase) {
	r.Helper()
	denied := func(principal string) bool {
		response := as[kmsg.Response](r, principal, c.request)
		if c.shows != nil {
			return !c.shows(response)
		}
		return holdsDenial(reflect.ValueOf(response))
	}
	for i, lacking := range c.needs {
		other := fmt.Sprintf("%s-lacking-%d", principal, i)
		r.grant(other, slices.Delete(slices.Clone(c.needs), i, i+1)...)
		for _, operation := range acl.Operations(lacking.resource.Type) {
			if unrelated := (right{operation, lacking.resource}); !implies(operation, lacking.operation) && !slices.Contains(alternatives, unrelated) {
				r.grant(other, unrelated)
			}
		}
		before := r.written()
		if !denied(other) {
			r.Errorf("v%d is allowed without %v", c.request.GetVersion(), lacking)
		} else if after := r.written(); after != before {
			r.Errorf("v%d is denied without %v, and yet writes", c.request.GetVersion(), lacking)
		}
	}
	r.grant(principal, c.needs...)
	if denied(principal) {
		r.Errorf("v%d is denied with %v", c.request.GetVersion(), c.needs)
	}
}

// alternatives stand in for other rights in some APIs, and have cases of their own.
var alternatives = []right{{acl.ClusterAction, acl.Cluster}, {acl.Alter, acl.Cluster}}

func implies(held, wanted acl.Operation) bool {
	return held == wanted || wanted == acl.DescribeConfigs && held == acl.AlterConfigs ||
		wanted == acl.Describe && slices.Contains([]acl.Operation{acl.Read, acl.Write, acl.Delete, acl.Alter}, held)
}

// written changes with the metadata, and with the bounds of any partition.
func (r *accessRig) written() string {
	b := r.node.Broker
	state := fmt.Sprintf("%p", b.Image())
	for topic := range b.Image().Topics() {
		for _, p := range b.Partitions(topic.Name) {
			state += fmt.Sprint(p.Bounds())
		}
	}
	return state
}

func TestTheManualSaysWhatEachAPINeeds(t *testing.T) {
	t.Parallel()
	const path, start, end = "../../docs/acls.md", "<!-- generated: needs -->\n", "<!-- end of generated needs -->"
	spelling := strings.NewReplacer("ID", "Id", "SASL", "Sasl", "ACLs", "Acls", "SCRAM", "Scram")
	table := "| API | Needs |\n|---|---|\n"
	for _, api := range broker.APIs() {
		table += "| " + spelling.Replace(api.Key.Name()) + " | " + api.Needs() + " |\n"
	}
	page := string(must(os.ReadFile(path))(t))
	before, _, _ := strings.Cut(page, start)
	_, after, _ := strings.Cut(page, end)
	switch fresh := before + start + table + end + after; {
	case *update:
		wantError(t, "writing the page", os.WriteFile(path, []byte(fresh), 0o600), nil)
	case fresh != page:
		t.Error("docs/acls.md is stale; run go test ./internal/broker -run Manual -update")
	}
}
