package sample

import (
	"slices"
	"strings"
	"testing"
	"time"
)

type Count int

type flattened struct{ Inherited int }

type nested struct {
	Deep int     `json:",omitempty"`
	Next *nested `json:"next"`
}

type message struct {
	flattened
	Count
	Bare    int
	Named   int                  `json:"named"`
	Skipped any                  `json:"-"`
	At      time.Time            `json:"at"`
	Parts   map[string][]*nested `json:"parts"`
	Failure error                `json:"failure"`
}

func TestUndeclaredFindsEveryNameThatARenameWouldChange(t *testing.T) {
	var got []string
	for _, line := range Undeclared(&message{flattened: flattened{}}) {
		got = append(got, strings.Fields(line[strings.LastIndex(line, "/")+1:])[0])
	}
	want := []string{"sample.flattened.Inherited", "sample.message.Count", "sample.message.Bare", "sample.nested.Deep", "error"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
