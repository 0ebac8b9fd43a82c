package history

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/host/memfs"
)

// writer observes one-record writes that go round some partitions, and within each round some clients.
type writer struct {
	*History
	task       *sched.Task
	partitions int
	clients    []event.Client
	count      int
}

func withWriter(b *testing.B, partitions, clients int, run func(*writer)) {
	b.Helper()
	machine := host.New()
	err := host.Run(b.Context(), sched.NewScope(machine), func(t *sched.Task) error {
		w := &writer{task: t, partitions: partitions, History: New(Env{
			Host: machine, Logger: slog.New(slog.DiscardHandler), Store: Directory{Disk: memfs.New(), Path: "history"}, MaxBytes: roomy,
			TopicID: func(string) ([16]byte, bool) { return [16]byte{}, true },
		})}
		for i := range clients {
			w.clients = append(w.clients, event.Client{ID: fmt.Sprint("producer-", i), Host: "/127.0.0.1"})
		}
		run(w)
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
}

// write observes so many writes, and stores them as one block.
func (w *writer) write(count int) {
	now := w.task.Now()
	for range count {
		offset := w.count / w.partitions
		w.Observe(now, event.Written{
			Client: w.clients[offset%len(w.clients)], Partition: event.Partition{Topic: "orders", Index: int32(w.count % w.partitions)},
			FirstOffset: int64(offset), LastOffset: int64(offset),
		})
		w.count++
	}
	w.flush(w.task, false)
}

var shapes = []struct{ partitions, clients int }{{1, 1}, {1, 16}, {1000, 1}}

// BenchmarkObserve includes the storing, at 20,000 requests a second.
func BenchmarkObserve(b *testing.B) {
	const perBlock = 20_000
	for _, shape := range shapes {
		b.Run(fmt.Sprintf("%d partitions, %d clients", shape.partitions, shape.clients), func(b *testing.B) {
			withWriter(b, shape.partitions, shape.clients, func(w *writer) {
				for b.Loop() {
					w.write(perBlock)
				}
				var stored int64
				for _, segment := range w.segments {
					stored += segment.Bytes
				}
				b.ReportMetric(float64(b.Elapsed())/float64(w.count), "ns/event")
				b.ReportMetric(float64(stored)/float64(w.count), "stored-B/event")
			})
		})
	}
}

// BenchmarkQueryOfAFullHistory reads 64 MiB that all concern the partition.
func BenchmarkQueryOfAFullHistory(b *testing.B) {
	withWriter(b, 1, 16, func(w *writer) {
		for len(w.segments) == 0 || w.segments[0].Number == 0 {
			w.write(100_000)
		}
		for b.Loop() {
			answer, err := w.Query(w.task, Query{Records: []Position{{Offset: int64(w.count - 1)}}})
			if err != nil || len(answer.Records[0].Steps) != 1 {
				b.Fatal(answer, err)
			}
		}
	})
}
