package check_test

import (
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/sim/check"
)

func TestTheCoreIsAHealthyConnectedMajority(t *testing.T) {
	three, five := []int32{1, 2, 3}, []int32{1, 2, 3, 4, 5}
	for name, test := range map[string]struct {
		health      check.Health
		replicaSets [][]int32
		want        []int32
	}{
		"a dead node":             {check.Health{Nodes: three, Unwell: []int32{2}}, [][]int32{three}, []int32{1, 3}},
		"two dead nodes":          {check.Health{Nodes: three, Unwell: []int32{1, 2}}, [][]int32{three}, nil},
		"half is no majority":     {check.Health{Nodes: three, Unwell: []int32{2}}, [][]int32{{1, 2}}, nil},
		"a way round a link":      {check.Health{Nodes: three, Broken: [][2]int32{{2, 1}}}, [][]int32{{1, 2}}, three},
		"no way round":            {check.Health{Nodes: three, Unwell: []int32{3}, Broken: [][2]int32{{1, 2}}}, [][]int32{three}, nil},
		"a node that is cut off":  {check.Health{Nodes: three, Broken: [][2]int32{{1, 2}, {3, 1}}}, [][]int32{three}, []int32{2, 3}},
		"a way through no member": {check.Health{Nodes: five, Unwell: []int32{3}, Broken: [][2]int32{{1, 2}}}, [][]int32{three}, []int32{1, 2, 4, 5}},
		"one of two sets is lost": {check.Health{Nodes: five, Unwell: []int32{4, 5}}, [][]int32{three, {3, 4, 5}}, nil},
		"majorities apart": {
			check.Health{Nodes: five, Unwell: []int32{3}, Broken: [][2]int32{{1, 4}, {1, 5}, {2, 4}, {2, 5}}}, [][]int32{three, {3, 4, 5}}, nil,
		},
	} {
		if got := test.health.Core(test.replicaSets...); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
