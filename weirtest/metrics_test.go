package weirtest_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/weirtest"
)

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

// wantSeries takes lines in which N stands for any number above 0.
func wantSeries(t *testing.T, broker *weirtest.Broker, lines ...string) {
	t.Helper()
	_, text := get(t, broker.URL()+"/metrics")
	for _, line := range lines {
		pattern := strings.Replace(regexp.QuoteMeta(line), " N", ` [0-9.]*[1-9][0-9.]*`, 1)
		if name, _, _ := strings.Cut(strings.Replace(line, "{", " ", 1), " "); !regexp.MustCompile(`\n` + pattern + `\n`).MatchString(text) {
			t.Errorf("no %s among %q", line, regexp.MustCompile(`(?m)^`+name+`.*`).FindAllString(text, -1))
		}
	}
}

func TestMetricsFollowWhatClientsDo(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithHTTP(), weirtest.WithDataDir(t.TempDir()), weirtest.WithTopic("orders", 1),
		weirtest.WithSetting("weir.max.partitions", "500"))
	writer := connect(t, broker)
	for range 5 {
		must(t, writer.ProduceSync(t.Context(), kgo.StringRecord("order")).FirstErr())
	}
	if _, err := kadm.NewClient(writer).CreateTopic(t.Context(), 1000, 1, nil, "wide"); err == nil {
		t.Error("a topic past the limit was made")
	}
	reader := connect(t, broker, kgo.ConsumeTopics("orders"), kgo.ConsumerGroup(`bill"ing`), kgo.DisableAutoCommit())
	must(t, reader.CommitRecords(t.Context(), next(t, reader)))
	wantSeries(t, broker,
		"weir_ready 1", "weir_connections N", "weir_records_written_total 5",
		`weir_request_duration_seconds_count{api="Produce"} 5`, `weir_request_bytes_total{api="Produce"} N`, `weir_response_bytes_total{api="Fetch"} N`,
		`weir_response_errors_total{api="CreateTopics",error="POLICY_VIOLATION"} 1`, `weir_errors_total{error="POLICY_VIOLATION"} 1`,
		`weir_partition_high_watermark{topic="orders",partition="0"} 5`, `weir_topic_size_bytes{topic="orders"} N`, "weir_partitions_led 51",
		`weir_groups{type="classic",state="Stable"} 1`, `weir_group_members{group="bill\"ing"} 1`, "weir_rebalances_total 1",
		`weir_group_committed_offset{group="bill\"ing",topic="orders",partition="0"} 1`, `weir_group_lag{group="bill\"ing",topic="orders",partition="0"} 4`,
		"weir_disk_sync_duration_seconds_count N", "weir_disk_free_bytes N", "weir_transactions_open 0",
	)

	transactor := connect(t, broker, kgo.TransactionalID("payments"))
	must(t, transactor.BeginTransaction())
	must(t, transactor.ProduceSync(t.Context(), kgo.StringRecord("payment")).FirstErr())
	broker.Advance(time.Second)
	wantSeries(t, broker, "weir_transactions_open 1", "weir_transaction_oldest_age_seconds N")
	must(t, transactor.EndTransaction(t.Context(), kgo.TryCommit))
	wantSeries(t, broker, `weir_transactions_total{outcome="committed"} 1`, `weir_transactions_total{outcome="aborted"} 0`)
}

func TestCountersExistBeforeTheirFirstEvent(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithHTTP())
	wantSeries(t, broker,
		`weir_response_errors_total{api="Produce",error="KAFKA_STORAGE_ERROR"} 0`, `weir_response_errors_total{api="Fetch",error="KAFKA_STORAGE_ERROR"} 0`,
		`weir_errors_total{error="UNKNOWN_SERVER_ERROR"} 0`, `weir_errors_total{error="SASL_AUTHENTICATION_FAILED"} 0`,
		`weir_members_left_total{reason="session-expired"} 0`, `weir_share_records_total{cause="lock-expired"} 0`,
		`weir_refusals_total{limit="connections"} 0`, `weir_audit_findings_total{kind="skipped",expected="false"} 0`,
	)
}

func TestMetricsShowShareStatesAndFindings(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithHTTP(), weirtest.WithTopic("orders", 1))
	writer := connect(t, broker)
	_, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "workers",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}).RequestWith(t.Context(), writer)
	must(t, err)
	must(t, writer.ProduceSync(t.Context(), kgo.StringRecord("bad"), kgo.StringRecord("slow")).FirstErr())
	worker := connect(t, broker, kgo.ConsumeTopics("orders"), kgo.ShareGroup("workers"))
	var jobs []*kgo.Record
	for len(jobs) == 0 {
		jobs = worker.PollFetches(t.Context()).Records()
	}
	wantSeries(t, broker, `weir_share_records{group="workers",topic="orders",state="acquired"} N`, `weir_share_lag{group="workers",topic="orders",partition="0"} 2`,
		`weir_audit_findings_total{kind="archived",expected="false"} 0`)
	jobs[0].Ack(kgo.AckReject)
	must(t, worker.FlushAcks(t.Context()))
	if status, report := get(t, broker.URL()+"/api/v1/audit"); status != http.StatusOK { // it waits for the audit to catch up
		t.Fatal(report)
	}
	wantSeries(t, broker, `weir_share_records_total{cause="rejected"} 1`, `weir_share_lag{group="workers",topic="orders",partition="0"} 1`,
		`weir_audit_findings_total{kind="archived",expected="false"} 1`)
}

func TestProfilesAreOffUntilASettingTurnsThemOn(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithHTTP())
	want := func(path string, wantStatus int, wantText string) {
		t.Helper()
		if status, text := get(t, broker.URL()+"/debug/pprof/"+path); status != wantStatus || !strings.Contains(text, wantText) {
			t.Errorf("%s gave %d, %.200q", path, status, text)
		}
	}
	want("heap", http.StatusForbidden, "weir.http.pprof.enable")
	_, err := kadm.NewClient(connect(t, broker)).AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: "weir.http.pprof.enable", Value: new("true")}})
	must(t, err)
	want("goroutine?debug=1", http.StatusOK, "goroutine profile")
	want("profile?seconds=1", http.StatusOK, "\x1f\x8b")
	want("profile?seconds=301", http.StatusBadRequest, "1 to 300")
	want("cmdline", http.StatusNotFound, "no such profile")
}

func TestIdleHTTPConnectionsCannotShutOutAProbe(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithHTTP())
	var idle []net.Conn
	for range 200 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(broker.URL(), "http://"))
		must(t, err)
		defer conn.Close()
		idle = append(idle, conn)
	}
	if status, _ := get(t, broker.URL()+"/readyz"); status != http.StatusOK {
		t.Errorf("the probe got %d", status)
	}
	// It was closed before the probe was accepted, and the server's own timeout is twice this.
	must(t, idle[0].SetReadDeadline(time.Now().Add(5*time.Second)))
	if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection gave %v", err)
	}
}
