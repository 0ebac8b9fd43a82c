package datadir

import (
	"errors"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/simhost"
)

func TestEachFormatHasItsStep(t *testing.T) {
	for i, s := range steps {
		if s.format != firstFormat+1+i || s.name == "" {
			t.Errorf("step %d is %+v", i, s)
		}
	}
	if len(steps) != Format-firstFormat {
		t.Errorf("%d steps do not lead to format %d", len(steps), Format)
	}
}

func TestAFormatRisesOnlyAfterItsMigrationAndRunsThatNoMore(t *testing.T) {
	world := simhost.New(simhost.Jittery(1))
	err := world.Run(func(task *sched.Task) {
		disk := world.NewDisk().Files()
		if err := Prepare(task, disk); err != nil {
			t.Fatal(err)
		}
		outcomes := []error{errors.New("interrupted"), nil}
		rewrite := step{format: 2, name: "a rewrite", migrate: func(*sched.Task, sys.FS) error {
			outcome := outcomes[0]
			outcomes = outcomes[1:]
			return outcome
		}}
		var formats []int
		for range 3 {
			_ = raise(task, disk, []step{rewrite})
			format, _ := readFormat(disk)
			formats = append(formats, format)
		}
		if !slices.Equal(formats, []int{1, 2, 2}) {
			t.Errorf("the formats were %v", formats)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
