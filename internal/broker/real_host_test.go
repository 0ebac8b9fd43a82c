package broker_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/meta"
)

// withRealHost serves the topic "t" on loopback, for what a simulation cannot show.
func withRealHost(t *testing.T, options broker.Options, test func(task *sched.Task, b *broker.Broker, dial func() bareConn)) {
	t.Helper()
	machine := host.New()
	settings, _, err := config.Load(nil)
	wantError(t, "the settings", err, nil)
	if options.Disk == nil {
		options.Disk = memfs.New()
	}
	options.Scope, options.Settings, options.Logger = sched.NewScope(machine), settings, slog.New(slog.DiscardHandler)
	listener := must(host.Listen(t.Context(), "127.0.0.1:0"))(t)
	err = host.Run(context.WithoutCancel(t.Context()), options.Scope, func(task *sched.Task) error {
		b, err := broker.Open(task, options)
		if err != nil {
			return err
		}
		b.Serve(conn.Listener{Listener: listener})
		wantError(t, "the topic", b.Node.Controller.EnsureTopics(task, []cluster.NewTopic{{Name: "t"}}), nil)
		test(task, b, func() bareConn {
			return bareConn{&dataRig{T: t, task: task}, must(machine.Dial(task, listener.Addr().String()))(t)}
		})
		return b.Close(task)
	})
	wantError(t, "the broker", err, nil)
}

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	options := broker.Options{
		Observer: func(_ time.Time, e event.Event) {
			if _, inHandler := e.(event.Fetching); inHandler {
				panic("planted")
			}
		},
		Faults: func(request fault.Request) fault.Verdict {
			if _, inReader := request.Body.(*kmsg.ProduceRequest); inReader {
				panic("planted")
			}
			return fault.Verdict{}
		},
	}
	withRealHost(t, options, func(_ *sched.Task, _ *broker.Broker, dial func() bareConn) {
		other := dial()
		for _, request := range []kmsg.Request{fetchFrom(0), new(kmsg.ProduceRequest)} {
			c := dial()
			c.send(frameOf(1, 1, new(kmsg.MetadataRequest)), frameOf(2, 7, request))
			c.expect(1)
			c.expectClosed()
			other.send(frameOf(3, 1, new(kmsg.MetadataRequest)))
			other.expect(3)
		}
	})
}

func TestAPanicWhileChangingMetadataRefusesOnlyThatChange(t *testing.T) {
	withRealHost(t, broker.Options{}, func(task *sched.Task, b *broker.Broker, _ func() bareConn) {
		err := b.Node.Controller.ChangeMetadata(task, func(*meta.Draft) error { panic("planted") })
		if _, ok := errors.AsType[*sched.PanicError](err); !ok {
			t.Errorf("the panic was lost: %v", err)
		}
		wantError(t, "a later change", b.Node.Controller.EnsureTopics(task, []cluster.NewTopic{{Name: "later"}}), nil)
	})
}

func TestFilesAndConnectionsFitTheLimitOnDescriptors(t *testing.T) {
	const descriptors, files, connections = 16, 4 + 2, 8 // the journal has two of the reserved ones
	disk := memfs.New()
	withRealHost(t, broker.Options{Disk: disk, MaxDescriptors: descriptors}, func(task *sched.Task, b *broker.Broker, dial func() bareConn) {
		wantError(t, "the topic", b.Node.Controller.EnsureTopics(task, []cluster.NewTopic{{Name: "wide", Partitions: connections}}), nil)
		for index := range int32(connections) {
			c := dial()
			defer c.socket.Close()
			c.send(frameOf(1, 7, c.produceRequest("wide", index, -1, "a")))
			c.expect(1)
		}
		if dial().expectClosed(); disk.OpenFiles() > files {
			t.Errorf("%d files are open", disk.OpenFiles())
		}
	})
}
