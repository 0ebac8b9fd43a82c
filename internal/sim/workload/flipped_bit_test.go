package workload_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/sim/node"
)

// untouched is how long bytes lie before one of their bits flips. A replica sends bytes
// that it wrote or verified in the last two seconds without looking at them again.
const untouched = 2500 * time.Millisecond

var flippedBit = affliction{
	name: "flipped bit", bound: shortBound, inflict: (*ordeal).flipBit, prepare: (*ordeal).prepareToFlip,
	settings: map[string]string{"weir.scrub.interval.ms": "10000"},
}

func TestAnAilingClusterMendsAFlippedBit(t *testing.T) { soak(t, afflicted(flippedBit)) }

func (o *ordeal) prepareToFlip(victim *node.Node) error {
	return o.probeArchive(choose(o.random, victim.ID, victim.ID, o.anyNode()))
}

// flipBit damages a segment. In the end it must have been mended or removed, whether or not anybody read it.
func (o *ordeal) flipBit(victim *node.Node) error {
	name, content := o.chooseSegment(victim)
	// Half of the bits are in the first batch's header, of which the checksum leaves out a part.
	bit := o.random.IntN(8 * choose(o.random, len(content), min(len(content), batch.HeaderBytes)))
	o.archiveOpensAt = o.task.Now().Add(untouched)
	if err := o.task.Sleep(untouched); err != nil {
		return err
	}
	err := victim.Disk.Files().FlipBit(name, int64(bit))
	if errors.Is(err, fs.ErrNotExist) { // it has been compacted meanwhile
		return o.flipBit(victim)
	}
	o.note("in byte %d of %s", bit/8, name)
	o.afflict(victim)
	o.ailing = true
	o.aftermath = append(o.aftermath, func() (missing string) {
		victim.Disk.Files().Walk(func(other string, now []byte) {
			if other == name && len(now) > bit/8 && now[bit/8] != content[bit/8] {
				missing = fmt.Sprintf("%s is still damaged on node %d", name, victim.ID)
			}
		})
		return missing
	})
	return err
}

// chooseSegment takes, as often as not, one of the archive, which has a reader, or else one of any partition.
func (o *ordeal) chooseSegment(victim *node.Node) (name string, content []byte) {
	var names []string
	contents := map[string][]byte{}
	victim.Disk.Files().Walk(func(name string, content []byte) {
		if strings.HasPrefix(name, "topics/") && path.Ext(name) == ".log" && len(content) > 0 {
			names = append(names, name)
			contents[name] = content
		}
	})
	archived := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, "topics/"+archiveTopic) })
	if len(archived) > 0 && o.random.IntN(2) == 0 {
		names = archived
	}
	name = choose(o.random, names...)
	return name, contents[name]
}
