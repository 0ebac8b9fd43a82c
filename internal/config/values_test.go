package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func layer(scope Scope, pairs ...string) Overrides {
	var o Overrides
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		o = o.With(scope, name, text)
	}
	return o
}

func TestEachLayerBeatsTheOnesBelow(t *testing.T) {
	static := mustLoad(t, "log.retention.bytes=1")
	cluster, broker := layer(Broker, "log.retention.bytes=2"), layer(Broker, "log.retention.bytes=3")
	for i, values := range []Values{
		static,
		static.WithDynamic(cluster, Overrides{}),
		static.WithDynamic(cluster, broker),
		static.WithDynamic(cluster, broker).For(layer(Topic, "retention.bytes=4")),
	} {
		if got := RetentionBytes.Get(values); got != int64(i+1) {
			t.Errorf("layer %d gives %d", i+1, got)
		}
	}
	if got := RetentionBytes.Get(Values{}); got != -1 {
		t.Errorf("the default is %d", got)
	}
}

func TestRetentionSynonyms(t *testing.T) {
	for file, want := range map[string]int64{
		"":                       604800000,
		"log.retention.hours=2":  7200000,
		"log.retention.hours=-1": -1,
		"log.retention.minutes=1\nlog.retention.hours=2": 60000,
		"log.retention.ms=5\nlog.retention.minutes=1":    5,
	} {
		if got := RetentionMs.Get(mustLoad(t, file)); got != want {
			t.Errorf("%q gives %d, want %d", file, got, want)
		}
	}
}

func TestResolvingNothingGivesTheDefaults(t *testing.T) {
	resolved := Values{}.WithDynamic(Overrides{}, Overrides{})
	for _, d := range table {
		if got := resolved.get(d); !d.Unset && fmt.Sprint(got) != fmt.Sprint(d.initial) {
			t.Errorf("%s resolves to %v, and its default is %v", d.Name, got, d.initial)
		}
	}
}

func TestTableIsComplete(t *testing.T) {
	for _, d := range table {
		if !strings.HasSuffix(d.Doc, ".") {
			t.Errorf("%s lacks a sentence of documentation", d.Name)
		}
		for _, bound := range []string{d.AtLeast, d.AtMost} {
			if bound != "" && Lookup(Broker, bound) == nil {
				t.Errorf("%s is bounded by %s, which is not declared", d.Name, bound)
			}
		}
	}
	if err := (Values{}).Validate(Broker); err != nil {
		t.Errorf("the defaults are refused: %v", err)
	}
}

func TestLongestDurationDoesNotOverflow(t *testing.T) {
	if got := ConnectionsMaxIdle.Get(mustLoad(t, "connections.max.idle.ms="+maxLong)); got < 1000*time.Hour {
		t.Errorf("got %v", got)
	}
}

func TestDescribeListsSynonymsInOrderOfPrecedence(t *testing.T) {
	own := layer(Topic, "retention.ms= +09 ")
	layered := mustLoad(t, "log.retention.minutes=2").WithDynamic(layer(Broker, "log.retention.ms=7"), Overrides{})
	for want, values := range map[string]Values{
		"604800000/5":          {},
		"9/1 retention.ms=9/1": Values{}.For(own),
		"9/1 retention.ms=9/1 log.retention.ms=7/3 log.retention.minutes=2/4 log.retention.hours=168/5": layered.For(own),
	} {
		all := values.Describe(Topic)
		described := all[slices.IndexFunc(all, func(d Description) bool { return d.Name == "retention.ms" })]
		got := fmt.Sprint(*described.Value, "/", described.Source)
		for _, s := range described.Synonyms {
			got += fmt.Sprint(" ", s.Name, "=", *s.Value, "/", s.Source)
		}
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAListThatWeirOnlyStoresCanBeAppendedTo(t *testing.T) {
	if got, err := EditList(Broker, Overrides{}.With(Broker, "metric.reporters", "a"), "metric.reporters", "b", false); got != "a,b" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCheckDynamic(t *testing.T) {
	for _, c := range []struct {
		scope            Scope
		name, text, want string
	}{
		{Topic, "cleanup.policy", "compact, delete", ""},
		{Topic, "cleanup.policy", "compacted", "list of compact, delete"},
		{Topic, "retention.msec", "1", "did you mean retention.ms?"},
		{Topic, "log.retention.ms", "1", "did you mean retention.ms?"},
		{Topic, "min.cleanable.dirty.ratio", "NaN", "from 0 to 1"},
		{Topic, "remote.storage.enable", "true", "no tiered storage"},
		{Topic, "leader.replication.throttled.replicas", "0:1,1:1", ""},
		{Broker, "retention.ms", "1", "did you mean log.retention.ms?"},
		{Broker, "log.cleaner.threads", "2", ""},
		{Broker, "sasl.login.refresh.window.factor", "0.9", ""},
		{Broker, "listener.name.internal.num.network.threads", "2", ""},
		{Broker, "listener.name.internal.max.connections", "2", "cannot be honoured"},
		{Broker, "listener.name.internal.ssl.client.auth", "required", "cannot change while the broker runs"},
	} {
		if err := CheckDynamic(c.scope, c.name, c.text); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s=%s: got %v, want %q", c.name, c.text, err, c.want)
		}
	}
	for _, name := range []string{"node.id", "log.retention.hours", "ssl.keystore.password"} {
		if err := CheckDynamic(Broker, name, "1"); !errors.Is(err, ErrReadOnly) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
