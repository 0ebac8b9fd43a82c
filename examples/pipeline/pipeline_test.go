package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/weirtest"
)

const partitions = 3

type stage struct {
	*testing.T
	ctx    context.Context
	broker *weirtest.Broker
}

func newStage(t *testing.T) stage {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return stage{t, ctx, weirtest.New(t, weirtest.WithTopic(inputTopic, partitions), weirtest.WithTopic(outputTopic, partitions))}
}

func (s stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s stage) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.broker.Addr()))...)
	s.check(err)
	s.Cleanup(client.Close)
	return client
}

// placeOrders returns the output that the orders are to have, by key.
func (s stage) placeOrders(count int) map[string]string {
	want := map[string]string{}
	var orders []*kgo.Record
	for i := range count {
		fields := fmt.Sprintf(`"item":"tea","quantity":%d,"unit_cents":250`, i)
		orders = append(orders, &kgo.Record{Topic: inputTopic, Key: []byte(strconv.Itoa(i)), Value: []byte("{" + fields + "}")})
		want[strconv.Itoa(i)] = fmt.Sprintf(`{%s,"total_cents":%d}`, fields, i*250)
	}
	s.check(s.connect().ProduceSync(s.ctx, orders...).FirstErr())
	return want
}

// wantOutput waits until the group has passed every order, and then reads all the output.
func (s stage) wantOutput(want map[string]string) {
	s.Helper()
	admin := kadm.NewClient(s.connect())
	for passed := int64(0); passed < int64(len(want)); time.Sleep(5 * time.Millisecond) {
		s.check(s.ctx.Err())
		offsets, _ := admin.FetchOffsets(s.ctx, group) // the group may not exist yet
		passed = 0
		offsets.Each(func(o kadm.OffsetResponse) { passed += max(o.At, 0) })
	}
	writer := s.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for partition := range int32(partitions) { // an empty record marks each partition's end
		s.check(writer.ProduceSync(s.ctx, &kgo.Record{Topic: outputTopic, Partition: partition}).FirstErr())
	}
	reader := s.connect(kgo.ConsumeTopics(outputTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	got := map[string]string{}
	for ends := 0; ends < partitions; {
		fetches := reader.PollFetches(s.ctx)
		s.check(fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Value == nil {
				ends++
			} else {
				got[string(record.Key)] += string(record.Value) // so that a repeat shows
			}
		}
	}
	if !maps.Equal(got, want) {
		s.Errorf("the output is\n%v\nwant\n%v", got, want)
	}
}

// start runs fn until the result is called or the test ends.
func (s stage) start(fn func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn(ctx)
	}()
	stop = func() {
		cancel()
		<-done
	}
	s.Cleanup(stop)
	return stop
}

func (s stage) startProgram() {
	s.start(func(ctx context.Context) {
		if status := run(ctx, []string{"-bootstrap-server", s.broker.Addr()}, s.Output()); status != 0 {
			s.Errorf("the pipeline exited with status %d", status)
		}
	})
}

func TestProgramEnrichesOrders(t *testing.T) {
	s := newStage(t)
	want := s.placeOrders(10)
	s.check(s.connect().ProduceSync(s.ctx, &kgo.Record{Topic: inputTopic, Key: []byte("bad"), Value: []byte("{")}).FirstErr())
	want["bad"] = `{"item":"","quantity":0,"unit_cents":0,"total_cents":0,"error":"unexpected end of JSON input","input":"{"}`
	s.startProgram()
	s.wantOutput(want)
}

// Through an abort, a crash and a restart of the broker, each order appears once.
func TestTxnReadProcessWrite(t *testing.T) {
	s := newStage(t)
	want := s.placeOrders(5 * recordsPerTransaction)

	// The first instance has one transaction fail after part of its output is written.
	seen, advanced := 0, make(chan struct{})
	first := pipeline{broker: s.broker.Addr(), transactionalID: "enricher-1", logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	first.transform = func(input *kgo.Record) (*kgo.Record, error) {
		output, err := enrich(input)
		switch seen++; {
		case seen == recordsPerTransaction+1:
			output.Value = make([]byte, 2<<20)
		case seen == 3*recordsPerTransaction+1:
			close(advanced)
			fallthrough
		case seen > 3*recordsPerTransaction:
			return nil, errors.New("this instance gets no further")
		}
		return output, err
	}
	stop := s.start(func(ctx context.Context) {
		if err := first.run(ctx); err != nil {
			t.Error(err)
		}
	})
	select {
	case <-advanced:
	case <-s.ctx.Done():
		t.Fatal("the first instance is stuck")
	}
	stop()

	// The second dies in the middle of a transaction.
	crashed := s.connect(kgo.TransactionalID("enricher-1"))
	s.check(crashed.BeginTransaction())
	for key, value := range want {
		crashed.Produce(s.ctx, &kgo.Record{Topic: outputTopic, Key: []byte(key), Value: []byte(value)}, nil)
	}
	s.check(crashed.Flush(s.ctx))
	crashed.Close()

	s.broker.Restart()
	s.startProgram()
	s.wantOutput(want)
}
