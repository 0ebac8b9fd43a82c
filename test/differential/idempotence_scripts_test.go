package differential

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var idempotenceScripts = []func(*session){sequenceWindow, producerEpochs, producerExpiry}

func sequenceWindow(s *session) {
	t, writer := newTopic(s, "t", 3), newIdempotentProducer(s)
	p := t.at(0)
	for range 2 {
		for sequence := range int32(5) {
			s.Must(writer.write(s, p, sequence, "x"))
		}
	}
	s.Case("a gap, an overlap, and a repeat from beyond the window")
	s.Expect(kerr.OutOfOrderSequenceNumber, writer.write(s, p, 7, "x"))
	s.Expect(kerr.OutOfOrderSequenceNumber, writer.write(s, p, 4, "x", "y"))
	s.Must(writer.write(s, p, 5, "x", "y"))
	s.Expect(kerr.OutOfOrderSequenceNumber, writer.write(s, p, 5, "x"))
	s.Expect(kerr.OutOfOrderSequenceNumber, writer.write(s, p, 0, "x"))
	s.Must(listOffsets(p, latest, readUncommitted))

	s.Case("state outlives the records")
	s.Must(deleteRecords(p, latest))
	s.Send(writer.write(s, p, 5, "x", "y"))
	s.Send(writer.write(s, p, 9, "x"))

	s.Case("sequences wrap")
	s.Send(writer.write(s, t.at(1), math.MaxInt32-1, "x", "y"))
	s.Send(writer.write(s, t.at(1), 0, "x"))
	s.Send(writer.write(s, t.at(2), math.MaxInt32, "x", "y"))
	s.Send(writer.write(s, t.at(2), 1, "x"))
}

func producerEpochs(s *session) {
	t, writer := newTopic(s, "t", 2), newIdempotentProducer(s)
	p := t.at(0)
	s.Must(writer.write(s, p, 0, "a"))
	s.Expect(kerr.OutOfOrderSequenceNumber, writer.shifted(1).write(s, p, 1, "b"))
	s.Must(writer.shifted(3).write(s, p, 0, "b"))
	s.Expect(kerr.InvalidProducerEpoch, writer.write(s, p, 0, "a"))
	s.Expect(kerr.InvalidProducerEpoch, writer.write(s, p, 1, "c"))
	s.Must(fetch(p.from(0)))

	s.Case("an unknown producer, in an empty log and in a used one")
	s.Send(producer{id: unissuedProducerID}.write(s, t.at(1), 4, "x"))
	s.Send(producer{id: unissuedProducerID}.write(s, p, 4, "x"))

	s.Case("an idempotent producer asks to keep its id")
	s.Send(edited(writer.reinit(), func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = nil }))
}

// producerExpiry relies on a producer's age being that of its last timestamp.
func producerExpiry(s *session) {
	p, writer := newPartition(s, "t"), newIdempotentProducer(s)
	s.Must(produce(p, newBatch(s, -48*time.Hour, "0", "1", "2", "3", "4", "5", "6").from(writer, 0).bytes()))
	s.Until(describeProducers(p), func(response kmsg.Response) bool {
		return len(response.(*kmsg.DescribeProducersResponse).Topics[0].Partitions[0].ActiveProducers) == 0
	})
	s.Must(writer.write(s, p, 7, "7"))
}
