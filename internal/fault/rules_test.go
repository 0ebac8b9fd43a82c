package fault_test

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host"
)

var ordersID = [16]byte{1}

func newRules(t *testing.T, all ...fault.Rule) *fault.Rules {
	t.Helper()
	rules := fault.NewRules(host.New(), nil)
	for _, rule := range all {
		if _, err := rules.Add(rule); err != nil {
			t.Fatal(err)
		}
	}
	return rules
}

func judge(rules *fault.Rules, body kmsg.Request) fault.Verdict {
	return rules.Judge(fault.Request{
		Client: event.Client{ID: "app", Host: "/10.0.0.1"}, Body: body,
		TopicName: func(id [16]byte) string { return map[[16]byte]string{ordersID: "orders"}[id] },
	})
}

func produce(acks int16) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: acks, Topics: []kmsg.ProduceRequestTopic{{TopicID: ordersID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 2}}}}}
}

func TestFilters(t *testing.T) {
	commit := &kmsg.OffsetCommitRequest{Group: "g", Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "orders"}}}
	configs := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "orders"}}}
	for _, test := range []struct {
		rule    fault.Rule
		request kmsg.Request
		want    bool
	}{
		{fault.Rule{API: "produce", Topic: "orders", ClientID: "app", Host: "10.0.0.1"}, produce(1), true},
		{fault.Rule{API: "Fetch"}, produce(1), false},
		{fault.Rule{Topic: "other"}, produce(1), false},
		{fault.Rule{Group: "g"}, produce(1), false},
		{fault.Rule{ClientID: "other"}, produce(1), false},
		{fault.Rule{Host: "10.0.0.2"}, produce(1), false},
		{fault.Rule{Topic: "orders", Group: "g"}, commit, true},
		{fault.Rule{Topic: "g"}, commit, false},
		{fault.Rule{Topic: "orders"}, configs, true},
		{fault.Rule{Group: "orders"}, configs, false},
		{fault.Rule{Topic: "orders"}, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{}, {Topic: new("orders")}}}, true},
		{fault.Rule{Group: "g"}, &kmsg.ShareFetchRequest{GroupID: new("g")}, true},
		{fault.Rule{Group: "g"}, &kmsg.DescribeGroupsRequest{Groups: []string{"f", "g"}}, true},
		{fault.Rule{Group: "g"}, &kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}}, true},
		{fault.Rule{Group: "g"}, &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: "g"}, false},
	} {
		test.rule.Action = fault.DropResponse
		if got := judge(newRules(t, test.rule), test.request).DropResponse; got != test.want {
			t.Errorf("%+v on %T: got %v", test.rule, test.request, got)
		}
	}
}

func TestSkipCountAndSeededProbability(t *testing.T) {
	pattern := func(rule fault.Rule, requests int) (marks string) {
		rule.Action = fault.Disconnect
		rules := newRules(t, rule)
		for range requests {
			marks += map[bool]string{true: "x", false: "."}[judge(rules, produce(1)).Disconnect]
		}
		return marks
	}
	if got := pattern(fault.Rule{Skip: 2, Count: 3}, 7); got != "..xxx.." {
		t.Errorf("got %s", got)
	}
	drawn := pattern(fault.Rule{Probability: 0.25, Seed: 1}, 1000)
	if fired := strings.Count(drawn, "x"); fired < 200 || fired > 300 {
		t.Errorf("it fired %d times in 1000", fired)
	}
	if drawn != pattern(fault.Rule{Probability: 0.25, Seed: 1}, 1000) || drawn == pattern(fault.Rule{Probability: 0.25, Seed: 2}, 1000) {
		t.Error("the draws do not follow the seed")
	}
}

func TestRulesCombineAndCanBeWithdrawn(t *testing.T) {
	delay := fault.Rule{Action: fault.Delay, Delay: time.Second}
	rules := newRules(t, delay, delay, fault.Rule{Action: fault.DelayResponse, Delay: time.Minute, Count: 1})
	if got := judge(rules, produce(1)); got != (fault.Verdict{Delay: 2 * time.Second, ResponseDelay: time.Minute}) {
		t.Errorf("got %+v", got)
	}
	if !rules.Remove(1) || rules.Remove(1) || judge(rules, produce(1)) != (fault.Verdict{Delay: time.Second}) {
		t.Errorf("after a removal there are %+v", rules.List())
	}
	added := 0
	for _, err := rules.Add(delay); err == nil; _, err = rules.Add(delay) {
		added++
	}
	if rules.Clear(); added != fault.MaxRules-1 || len(rules.List()) != 0 {
		t.Errorf("%d more fitted, and %d outlived Clear", added, len(rules.List()))
	}
}

func TestAnErrorHasARowForAllThatWasAsked(t *testing.T) {
	rules := newRules(t, fault.Rule{Action: fault.Error, Error: "not_leader_or_follower"})
	produced, _ := judge(rules, produce(-1)).Response.(*kmsg.ProduceResponse)
	if row := produced.Topics[0].Partitions[0]; produced.Topics[0].TopicID != ordersID || row.Partition != 2 || row.ErrorCode != 6 || row.BaseOffset != -1 {
		t.Errorf("got %+v", produced)
	}
	fetched, _ := judge(rules, &kmsg.OffsetFetchRequest{Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{4}}}}).Response.(*kmsg.OffsetFetchResponse)
	if row := fetched.Topics[0].Partitions[0]; fetched.ErrorCode != 6 || fetched.Topics[0].Topic != "orders" || row.Partition != 4 || row.ErrorCode != 6 {
		t.Errorf("got %+v", fetched)
	}
	found, _ := judge(rules, &kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}}).Response.(*kmsg.FindCoordinatorResponse)
	if row := found.Coordinators[0]; row.Key != "g" || row.ErrorCode != 6 {
		t.Errorf("got %+v", found)
	}
	if got := judge(rules, produce(0)); got != (fault.Verdict{DropRequest: true}) {
		t.Errorf("under acks=0 got %+v", got)
	}
}

func TestEveryAPICanBeRefused(t *testing.T) {
	rules := newRules(t, fault.Rule{Action: fault.Error, Error: "-1"}, fault.Rule{Action: fault.Disconnect, Topic: "orders"})
	for key := kmsg.Fetch; key <= kmsg.MaxKey; key++ {
		if request := key.Request(); request != nil {
			populate(request)
			if response := judge(rules, request).Response; response.Key() != key.Int16() || len(response.AppendTo(nil)) == 0 {
				t.Errorf("%s got %+v", key.Name(), response)
			}
		}
	}
}

func TestABadRuleSaysWhatIsWrong(t *testing.T) {
	for want, rule := range map[string]fault.Rule{
		"drop-request drop-response": {Action: "drop"},
		`"Produse" is not`:           {Action: fault.Disconnect, API: "Produse"},
		"negative":                   {Action: fault.Disconnect, Count: -1},
		"from 0 to 1":                {Action: fault.Disconnect, Probability: math.NaN()},
		"needs a delay":              {Action: fault.Delay},
		"takes no delay":             {Action: fault.Disconnect, Delay: time.Second},
		`"0" is not a Kafka error`:   {Action: fault.Error, Error: "0"},
		"takes no error":             {Action: fault.Disconnect, Error: "6"},
	} {
		if _, err := newRules(t).Add(rule); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// populate gives every list in a request one element.
func populate(request kmsg.Request) {
	var fill func(reflect.Value)
	fill = func(value reflect.Value) {
		if value.Kind() == reflect.Slice && value.CanSet() {
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
			fill(value.Index(0))
		}
		for i := 0; value.Kind() == reflect.Struct && i < value.NumField(); i++ {
			fill(value.Field(i))
		}
	}
	fill(reflect.ValueOf(request).Elem())
}
