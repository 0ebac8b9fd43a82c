package main

import (
	"context"
	"encoding/json"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"
)

// job stands in for real work: its first Fails attempts go wrong.
type job struct {
	Name  string `json:"name"`
	Fails int32  `json:"fails"`
}

type worker struct {
	name              string
	results, problems *log.Logger
}

// run takes jobs until ctx ends. Whatever it holds then goes to other workers.
func (w worker) run(ctx context.Context, broker string) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker), kgo.ClientID(w.name), kgo.ShareGroup(group), kgo.ConsumeTopics(jobsTopic),
		// One job at a time, so that a slow job holds up no other.
		kgo.ShareMaxRecords(1), kgo.ShareMaxRecordsStrict(),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			if err := results.Error(); err != nil {
				w.problems.Printf("%s: a job may be done again: %v", w.name, err)
			}
		}),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachRecord(func(record *kgo.Record) { record.Ack(w.attempt(record)) })
		if ctx.Err() == nil {
			fetches.EachError(func(_ string, _ int32, err error) { w.problems.Printf("%s: %v", w.name, err) })
		}
	}
	return nil
}

// attempt does a job. It may be called again for a job that it has done, if the
// acknowledgement is lost, so real work must be safe to repeat.
func (w worker) attempt(record *kgo.Record) kgo.AckStatus {
	var j job
	if err := json.Unmarshal(record.Value, &j); err != nil {
		w.results.Printf("%s: rejected offset %d, which is not a job", w.name, record.Offset)
		return kgo.AckReject
	}
	if record.DeliveryCount() <= j.Fails {
		w.results.Printf("%s: %q failed on attempt %d", w.name, j.Name, record.DeliveryCount())
		return kgo.AckRelease
	}
	w.results.Printf("%s: %q done on attempt %d", w.name, j.Name, record.DeliveryCount())
	return kgo.AckAccept
}
