package app

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// produce does the timeline's orders, one after another.
func (l *Life) produce(t *sched.Task) error {
	p, err := l.newProducer(t)
	if err != nil {
		return err
	}
	for {
		order, err := l.Orders.Pop(t)
		if err != nil {
			return err
		}
		switch order.Do {
		case scenario.Stop:
			return l.instantly(t, p.Close)
		case scenario.Write:
			err = l.write(t, p, order)
		case scenario.Begin:
			err = p.BeginTransaction()
		case scenario.Abort:
			err = l.instantly(t, p.AbortTransaction)
		case scenario.End:
			err = l.commitTransaction(t, p)
		}
		if errors.Is(err, client.ErrMustAbort) {
			l.refused(t, order, err)
			err = l.instantly(t, p.AbortTransaction)
		}
		if errors.Is(err, client.ErrMustClose) {
			return err
		}
		l.refused(t, order, err)
	}
}

func (l *Life) commitTransaction(t *sched.Task, p *client.Producer) error {
	err := l.instantly(t, p.CommitTransaction)
	for errors.Is(err, client.ErrTimeout) && !errors.Is(err, client.ErrMustAbort) && !errors.Is(err, client.ErrMustClose) {
		err = l.instantly(t, p.CommitTransaction) // after a timeout, no other call is allowed
	}
	if err != nil {
		return err
	}
	return l.Reach(t, scenario.Milestone{Commits: 1})
}

// Records lists the given records, and then count that are numbered by next.
func Records(given []string, count int, next func() int) []string {
	all := slices.Clone(given)
	for range count {
		all = append(all, fmt.Sprintf("m%d", next()-1))
	}
	return all
}

func (l *Life) write(t *sched.Task, p *client.Producer, order scenario.Action) error {
	for _, text := range Records(order.Records, order.Count, func() int { return l.Count("value " + order.Topic) }) {
		m := client.Message{Topic: order.Topic}
		m.Key, m.Value = scenario.SplitRecord(text)
		if order.Partition != nil {
			m.Partition = new(order.Index())
		}
		if err := l.instantly(t, func(t *sched.Task) error { return l.send(t, p, m) }); err != nil {
			return err
		} else if err := l.sleep(t, order.Every); err != nil {
			return err
		}
	}
	return l.flush(t, p)
}
