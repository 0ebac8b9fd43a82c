package main

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kgo"
)

type order struct {
	Item      string `json:"item"`
	Quantity  int32  `json:"quantity"`
	UnitCents int32  `json:"unit_cents"`
}

type enrichedOrder struct {
	order
	TotalCents int64 `json:"total_cents"`
	// An input that is not an order is passed on with the reason, so that it neither
	// stops the pipeline nor vanishes.
	Error string `json:"error,omitempty"`
	Input string `json:"input,omitempty"`
}

func enrich(input *kgo.Record) (*kgo.Record, error) {
	var enriched enrichedOrder
	if err := json.Unmarshal(input.Value, &enriched.order); err != nil {
		enriched = enrichedOrder{Error: err.Error(), Input: string(input.Value)}
	}
	enriched.TotalCents = int64(enriched.Quantity) * int64(enriched.UnitCents)
	value, err := json.Marshal(enriched)
	return &kgo.Record{Topic: outputTopic, Key: input.Key, Value: value}, err
}
