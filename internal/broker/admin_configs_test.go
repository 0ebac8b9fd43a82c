package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/weirtest"
)

const (
	topicResource  = kmsg.ConfigResourceTypeTopic
	brokerResource = kmsg.ConfigResourceTypeBroker
	groupResource  = kmsg.ConfigResourceTypeGroupConfig
)

// describeSettings asks the seed broker, since the client would route a request for another broker's id away.
func describeSettings(t *testing.T, client *kgo.Client, kind kmsg.ConfigResourceType, name string, settings ...string) kmsg.DescribeConfigsResponseResource {
	t.Helper()
	req := kmsg.DescribeConfigsRequest{
		IncludeSynonyms: true, IncludeDocumentation: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: settings}},
	}
	return must(req.RequestWith(t.Context(), client.SeedBrokers()[0]))(t).Resources[0]
}

// wantSetting checks a setting's value and source.
func wantSetting(t *testing.T, client *kgo.Client, kind kmsg.ConfigResourceType, name, setting, want string) {
	t.Helper()
	var got []string
	for _, entry := range describeSettings(t, client, kind, name, setting).Configs {
		got = append(got, fmt.Sprint(*entry.Value, " ", entry.Source))
	}
	if strings.Join(got, ",") != want {
		t.Errorf("%s of %v %q is %q, want %q", setting, kind, name, got, want)
	}
}

// editSettings takes edits written as name=value, name+=value, name-=value, or a bare name to delete it.
func editSettings(t *testing.T, client *kgo.Client, kind kmsg.ConfigResourceType, name string, edits ...string) int16 {
	t.Helper()
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, text := range edits {
		setting, value, found := strings.Cut(text, "=")
		edit := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: strings.TrimRight(setting, "+-"), Value: &value}
		switch {
		case !found:
			edit.Op, edit.Value = kmsg.IncrementalAlterConfigOpDelete, nil
		case strings.HasSuffix(setting, "+"):
			edit.Op = kmsg.IncrementalAlterConfigOpAppend
		case strings.HasSuffix(setting, "-"):
			edit.Op = kmsg.IncrementalAlterConfigOpSubtract
		}
		resource.Configs = append(resource.Configs, edit)
	}
	req := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	return must(req.RequestWith(t.Context(), client.SeedBrokers()[0]))(t).Resources[0].ErrorCode
}

func TestLayersOfSettingsOutliveRestarts(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("a", 1), weirtest.WithSetting("log.retention.hours", "1"))
	for _, step := range []struct {
		kind             kmsg.ConfigResourceType
		name, edit, want string
	}{
		{brokerResource, "", "log.retention.ms=2", "2 DYNAMIC_DEFAULT_BROKER_CONFIG"},
		{brokerResource, "1", "log.retention.ms=3", "3 DYNAMIC_BROKER_CONFIG"},
		{topicResource, "a", "retention.ms=4", "4 DYNAMIC_TOPIC_CONFIG"},
		{topicResource, "a", "retention.ms", "3 DYNAMIC_BROKER_CONFIG"},
		{brokerResource, "1", "log.retention.ms", "2 DYNAMIC_DEFAULT_BROKER_CONFIG"},
		{brokerResource, "", "log.retention.ms", "3600000 STATIC_BROKER_CONFIG"},
	} {
		client := connect(t, broker)
		wantCode(t, step.edit, editSettings(t, client, step.kind, step.name, step.edit), nil)
		wantSetting(t, client, topicResource, "a", "retention.ms", step.want)
		broker.Restart()
		wantSetting(t, connect(t, broker), topicResource, "a", "retention.ms", step.want)
	}
}

func TestAChangedSettingTakesEffectAtOnce(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("a", 1))
	admin := connect(t, broker)
	write := func() error {
		client := connect(t, broker, kgo.ProducerBatchCompression(kgo.NoCompression()))
		return client.ProduceSync(t.Context(), &kgo.Record{Topic: "a", Value: make([]byte, 500)}).FirstErr()
	}
	wantError(t, "under the default", write(), nil)
	wantCode(t, "broker", editSettings(t, admin, brokerResource, "", "message.max.bytes=100"), nil)
	wantError(t, "under the broker's limit", write(), kerr.MessageTooLarge)
	wantCode(t, "topic", editSettings(t, admin, topicResource, "a", "max.message.bytes=1000"), nil)
	wantError(t, "under the topic's limit", write(), nil)
}

func TestEditingAList(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("a", 1)))
	for _, step := range [][2]string{{"+=compact", "delete,compact"}, {"+=delete", "delete,compact"}, {"-=delete", "compact"}, {"-=compact", ""}} {
		wantCode(t, step[0], editSettings(t, client, topicResource, "a", "cleanup.policy"+step[0]), nil)
		wantSetting(t, client, topicResource, "a", "cleanup.policy", step[1]+" DYNAMIC_TOPIC_CONFIG")
	}
}

func TestRefusedEditsChangeNothing(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("a", 1)))
	for _, c := range []struct {
		kind        kmsg.ConfigResourceType
		name, edits string
		want        *kerr.Error
	}{
		{topicResource, "a", "retention.bytes=1 retention.ms=soon", kerr.InvalidConfig},
		{topicResource, "a", "retention.bytes=1 no.such=1", kerr.InvalidConfig},
		{topicResource, "a", "retention.bytes+=1", kerr.InvalidConfig},
		{topicResource, "a", "retention.bytes=1 retention.bytes=2", kerr.InvalidRequest},
		{topicResource, "missing", "retention.bytes=1", kerr.UnknownTopicOrPartition},
		{topicResource, "a/b", "retention.bytes=1", kerr.InvalidTopicException},
		{topicResource, "", "retention.bytes=1", kerr.InvalidRequest},
		{brokerResource, "2", "log.retention.bytes=1", kerr.InvalidRequest},
		{brokerResource, "1", "log.retention.bytes=1 num.partitions=2", kerr.InvalidRequest},
		{brokerResource, "", "log.retention.bytes=some", kerr.InvalidRequest},
		{groupResource, "g", "retention.bytes=1", kerr.InvalidConfig},
		{groupResource, "", "", kerr.InvalidRequest},
		{99, "a", "retention.bytes=1", kerr.InvalidRequest},
	} {
		wantCode(t, fmt.Sprint(c), editSettings(t, client, c.kind, c.name, strings.Fields(c.edits)...), c.want)
	}
	validated := must(kadm.NewClient(client).ValidateAlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.bytes", Value: new("1")}}, "a"))(t)
	wantError(t, "validating", validated[0].Err, nil)
	wantSetting(t, client, topicResource, "a", "retention.bytes", "-1 DEFAULT_CONFIG")
}

func TestAlterConfigsReplacesEverything(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithConfiguredTopic("a", 1, map[string]string{"retention.ms": "1"})))
	altered := must(kadm.NewClient(client).AlterTopicConfigsState(t.Context(), []kadm.AlterConfig{{Name: "retention.bytes", Value: new("1")}}, "a"))(t)
	wantError(t, "altering", altered[0].Err, nil)
	wantSetting(t, client, topicResource, "a", "retention.bytes", "1 DYNAMIC_TOPIC_CONFIG")
	wantSetting(t, client, topicResource, "a", "retention.ms", "604800000 DEFAULT_CONFIG")
}

func TestDescribeConfigs(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("a", 1)))
	wantCode(t, "missing", describeSettings(t, client, topicResource, "b").ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, "illegal", describeSettings(t, client, topicResource, "").ErrorCode, kerr.InvalidTopicException)
	wantCode(t, "other broker", describeSettings(t, client, brokerResource, "2").ErrorCode, kerr.InvalidRequest)
	wantCode(t, "unknown type", describeSettings(t, client, 99, "a").ErrorCode, kerr.InvalidRequest)

	wantCode(t, "ignored setting", editSettings(t, client, brokerResource, "", "log.cleaner.threads=2"), nil)
	if cluster := describeSettings(t, client, brokerResource, "").Configs; len(cluster) != 1 || !strings.Contains(*cluster[0].Documentation, "no effect") {
		t.Errorf("the cluster's defaults are %+v", cluster)
	}
	settings := describeSettings(t, client, brokerResource, "1", "log.retention.ms", "num.partitions", "no.such").Configs
	if len(settings) != 2 || settings[0].Value != nil || settings[0].ReadOnly || !settings[1].ReadOnly || settings[1].ConfigType != kmsg.ConfigTypeInt {
		t.Errorf("the broker's settings are %+v", settings)
	}
}

func TestListConfigResources(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("a", 1)))
	for want, types := range map[string][]int8{"8:1 4:1 2:a": nil, "2:a": {2, 16}} {
		req := kmsg.ListConfigResourcesRequest{ResourceTypes: types}
		var got []string
		for _, resource := range must(req.RequestWith(t.Context(), client))(t).ConfigResources {
			got = append(got, fmt.Sprint(resource.Type, ":", resource.Name))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	req := kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{2, 3}}
	wantCode(t, "unknown type", must(req.RequestWith(t.Context(), client))(t).ErrorCode, kerr.UnsupportedVersion)
}

func TestGroupSettingsAreBoundedAndOutliveRestarts(t *testing.T) {
	const setting = "consumer.session.timeout.ms"
	broker := weirtest.New(t, weirtest.WithSetting("group.consumer.max.session.timeout.ms", "70000"))
	client := connect(t, broker)
	wantCode(t, "above the bound", editSettings(t, client, groupResource, "g", setting+"=70001"), kerr.InvalidConfig)
	wantCode(t, "at the bound", editSettings(t, client, groupResource, "g", setting+"=70000"), nil)
	wantCode(t, "another group", editSettings(t, client, groupResource, "h", setting+"=50000"), nil)
	wantCode(t, "deleting", editSettings(t, client, groupResource, "h", setting), nil)
	broker.Restart()
	client = connect(t, broker)
	wantSetting(t, client, groupResource, "g", setting, "70000 GROUP_CONFIG")
	wantSetting(t, client, groupResource, "h", setting, "45000 DEFAULT_CONFIG")
	req := kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(groupResource)}}
	if got := must(req.RequestWith(t.Context(), client))(t).ConfigResources; len(got) != 1 || got[0].Name != "g" {
		t.Errorf("the configured groups are %v", got)
	}
}

func TestAGroupProtocolThatIsSwitchedOffIsRefused(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithSetting("group.coordinator.rebalance.protocols", "classic")))
	resp := must((&kmsg.ConsumerGroupHeartbeatRequest{Group: "g", MemberID: "m"}).RequestWith(t.Context(), client.SeedBrokers()[0]))(t)
	wantCode(t, "a heartbeat", resp.ErrorCode, kerr.UnsupportedVersion)
}
