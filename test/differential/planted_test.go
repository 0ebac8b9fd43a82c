package differential

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

// plantedFetchVersion is the last with no tags in its header, which keeps the proxy simple.
const plantedFetchVersion = 11

type fetchRow = kmsg.FetchResponseTopicPartition

// A fault turns a Fetch reply into the bytes of its body, or into nil to hang up.
type fault func(*kmsg.FetchResponse) []byte

func inRow(edit func(*fetchRow)) fault {
	return func(response *kmsg.FetchResponse) []byte {
		edit(&response.Topics[0].Partitions[0])
		return response.AppendTo(nil)
	}
}

// testPlantedDifferences compares a broker with itself behind a proxy that spoils one thing.
func testPlantedDifferences(t *testing.T, reference *probe.Broker) {
	t.Helper()
	var p partition
	stage := probe.NewStage(reference)
	if err := stage.Play(probe.Script{Run: func(s *session) {
		p = newPartition(s, "t")
		fill(s, p, threePairs...)
	}}, reference).Failure; err != nil {
		t.Fatal(err)
	}
	script := probe.Script{Name: "planted", Run: func(s *session) {
		s.Pin(kmsg.Fetch, plantedFetchVersion)
		s.Send(fetch(p.from(0)))
	}}
	honest := stage.Play(script, reference)
	for _, planted := range []struct {
		fault    fault
		reported string
	}{
		{inRow(func(*fetchRow) {}), ""},
		{inRow(func(r *fetchRow) { r.ErrorCode = kerr.OffsetOutOfRange.Code }), "ErrorCode: Kafka 0, Weir OFFSET_OUT_OF_RANGE"},
		{inRow(func(r *fetchRow) { r.PreferredReadReplica = 0 }), "PreferredReadReplica: Kafka -1, Weir 0"},
		{inRow(func(r *fetchRow) { r.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{} }), "Kafka null, Weir []"},
		{inRow(func(r *fetchRow) { r.RecordBatches[len(r.RecordBatches)-2] = '9' }), `"f"="9"`},
		{inRow(func(r *fetchRow) { r.RecordBatches = r.RecordBatches[:len(r.RecordBatches)*2/3] }), "RecordBatches[4].Header"},
		{func(r *kmsg.FetchResponse) []byte { r.Topics = slices.Repeat(r.Topics, 2); return r.AppendTo(nil) }, "Partitions[0#2]"},
		{func(r *kmsg.FetchResponse) []byte { return append(r.AppendTo(nil), 0) }, "not canonical"},
		{func(*kmsg.FetchResponse) []byte { return nil }, "connection: Kafka absent, Weir closed"},
	} {
		spoilt := &probe.Broker{Address: spoilingProxy(t, reference.Address, planted.fault), Versions: reference.Versions}
		problem := newComparison(reference, spoilt).judge(script.Name, honest, stage.Play(script, spoilt))
		if !strings.Contains(problem, planted.reported) || planted.reported == "" && problem != "" {
			t.Errorf("want a report of %q, got:\n%s", planted.reported, problem)
		}
	}
}

// spoilingProxy relays one Fetch.
func spoilingProxy(t *testing.T, target string, spoil fault) (address string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	relayed := make(chan error, 1)
	go func() {
		client, err := listener.Accept()
		if err == nil {
			err = errors.Join(relay(t, client, target, spoil), client.Close())
		}
		relayed <- err
	}()
	t.Cleanup(func() {
		if err := errors.Join(listener.Close(), <-relayed); err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String()
}

func relay(t *testing.T, client net.Conn, target string, spoil fault) (err error) {
	t.Helper()
	broker, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()
	go func() { _, _ = io.Copy(broker, client) }() // ends when either side closes
	var header struct{ Size, CorrelationID uint32 }
	if err := binary.Read(broker, binary.BigEndian, &header); err != nil {
		return err
	}
	const correlationIDSize = 4
	body, response := make([]byte, header.Size-correlationIDSize), &kmsg.FetchResponse{Version: plantedFetchVersion}
	if _, err := io.ReadFull(broker, body); err != nil {
		return err
	}
	if err := response.ReadFrom(body); err != nil {
		return err
	}
	if body = spoil(response); body == nil {
		return nil
	}
	header.Size = uint32(correlationIDSize + len(body))
	return errors.Join(binary.Write(client, binary.BigEndian, header), binary.Write(client, binary.BigEndian, body))
}

func TestAnUncoveredVersionIsReported(t *testing.T) {
	t.Parallel()
	advertised := probe.Versions{kmsg.Heartbeat: {Min: 3, Max: 4}, kmsg.ElectLeaders: {}}
	got := uncalled(advertised, map[probe.Call]bool{{Key: kmsg.Heartbeat, Version: 4}: true})
	if want := []string{"ElectLeaders v0", "Heartbeat v3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
