package app

import (
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// sharer is a share consumer. In implicit mode it can neither refuse nor renew a record.
type sharer struct {
	*Life
	consumer *client.ShareConsumer
	explicit bool
	// unfinished is the rest of the work on each record whose lock is being renewed.
	unfinished map[client.Offset]scenario.Special
}

func (l *Life) share(t *sched.Task) (err error) {
	s := &sharer{Life: l, explicit: l.Actor.Has("share.acknowledgement.mode", "explicit"), unfinished: map[client.Offset]scenario.Special{}}
	s.consumer, err = client.NewShareConsumer(t.Scope(), l.Env, l.Actor.For(scenario.ShareConsumer))
	if err != nil {
		return err
	}
	s.consumer.Subscribe(l.Actor.Topics...)
	if err = l.pollLoop(t, s.consumer, func(scenario.Action) {}, func(records []client.Record) error { return s.handle(t, records) }); err != nil {
		return err
	}
	_ = l.instantly(t, s.consumer.Close) // the client has reported acknowledgements that failed
	return nil
}

func (s *sharer) acknowledge(ack client.AckType, records ...client.Record) error {
	for _, r := range records {
		if !s.explicit {
			break
		} else if err := s.consumer.Acknowledge(r, ack); err != nil {
			return err
		}
	}
	return nil
}

func (s *sharer) handle(t *sched.Task, records []client.Record) error {
	early := s.Actor.Commit == scenario.CommitBefore
	if early {
		if err := s.acknowledge(client.Accept, records...); err != nil {
			return err
		} else if err := s.commitAt(t, scenario.CommitBefore, s.consumer.CommitSync); err != nil {
			return err
		}
	}
	for i, r := range records {
		place := client.Offset{Partition: r.Partition, Offset: r.Offset}
		plan, begun := s.unfinished[place]
		delete(s.unfinished, place)
		if !begun {
			plan = s.plan(r)
		}
		if s.explicit && !early && s.Actor.Renew > 0 && plan.Takes > s.Actor.Renew {
			plan.Takes -= s.Actor.Renew
			s.unfinished[place] = plan
			if err := s.sleep(t, s.Actor.Renew); err != nil {
				return err
			}
			return s.acknowledge(client.Renew, records[i:]...) // the next poll returns them again
		}
		if err := s.process(t, r, plan); err != nil {
			return err
		} else if err := s.settle(t, r, plan.Then); err != nil {
			return err
		}
	}
	return s.commitAt(t, scenario.CommitAfter, s.consumer.CommitSync)
}

func (s *sharer) settle(t *sched.Task, r client.Record, failure string) error {
	ack := client.Accept
	switch {
	case s.Actor.Commit == scenario.CommitBefore:
		return nil
	case failure == scenario.ThenRelease:
		ack = client.Release
	case failure == scenario.ThenReject:
		ack = client.Reject
	}
	if err := s.acknowledge(ack, r); err != nil {
		return err
	}
	return s.commitAt(t, scenario.CommitEach, s.consumer.CommitSync)
}
