package client_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/kafka/partitioner"
	"github.com/weirmq/weir/internal/sim/client"
)

func TestBadPropertiesAreNamed(t *testing.T) {
	for settings, test := range map[string]struct {
		check func(client.Properties) error
		name  string
	}{
		"ack=1":                          {client.CheckProducer, "ack"},
		"acks=2":                         {client.CheckProducer, "acks"},
		"acks=1 enable.idempotence=true": {client.CheckProducer, "enable.idempotence"},
		"retries=0 transactional.id=x":   {client.CheckProducer, "transactional.id"},
		"delivery.timeout.ms=1":          {client.CheckProducer, "delivery.timeout.ms"},
		"max.poll.records=0":             {client.CheckConsumer, "max.poll.records"},
		"auto.offset.reset=by_duration:": {client.CheckConsumer, "auto.offset.reset"},
		"enable.auto.commit=true":        {client.CheckConsumer, "enable.auto.commit"},
		kip848 + " session.timeout.ms=9": {client.CheckConsumer, "session.timeout.ms"},
		"group.id=g isolation.level=x":   {client.CheckShareConsumer, "isolation.level"},
	} {
		if problem, ok := errors.AsType[*client.PropertyError](test.check(properties(nil, settings))); !ok || problem.Name != test.name {
			t.Errorf("%s: got %v, want a problem with %s", settings, problem, test.name)
		}
	}
}

func TestRecordsArriveWhole(t *testing.T) {
	variants(t, []string{"acks=0", "acks=1", "compression.type=gzip", "compression.type=zstd batch.size=0"}, func(s *stage, settings string) {
		s.topic(3)
		p, at := s.producer(settings+" linger.ms=1"), s.task.Now().Truncate(time.Second).UTC()
		sent := client.Message{Topic: s.name, Key: []byte("k"), Headers: []batch.Header{{Key: "h", Value: []byte("v")}}, Timestamp: at}
		delivery, err := p.Send(s.task, sent)
		s.must(err)
		offset, err := delivery.Wait(s.task)
		s.must(err)
		s.expect("offset is unknown", offset == -1, map[bool]string{true: "true", false: "false"}[settings == "acks=0"])
		r := s.next(s.consumer(""))[0]
		if r.Index != partitioner.ForKey(sent.Key, 3) || string(r.Key) != "k" || r.Value != nil || string(r.Headers[0].Value) != "v" || !r.Timestamp.Equal(at) {
			s.Errorf("read %+v", r)
		}
	})
}

func TestAnIdempotentProducerGoesOnAfterARefusedBatch(t *testing.T) {
	play(t, func(s *stage) {
		s.must(s.admin.CreateTopic(s.task, s.name, 1, client.Properties{"max.message.bytes": "200"}))
		p := s.producer("batch.size=0")
		s.write(p, "a")
		large, err := p.Send(s.task, client.Message{Topic: s.name, Value: make([]byte, 300)})
		s.must(err)
		s.write(p, "b c")
		_, err = large.Wait(s.task)
		s.expectError(err, kerr.MessageTooLarge)
		s.expect("the log", values(s.next(s.consumer(""))), "a b c")
	})
}
