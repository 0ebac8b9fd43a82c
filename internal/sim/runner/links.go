package runner

import (
	"errors"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/scenario"
)

var errNotCut = errors.New("that link is not cut")

// links is what is wrong between one node and all the others.
type links struct {
	diary.LinksChanged
	cures []func()
}

// cut is one cut-link in force. A link that is cut twice is sound once both have ended.
type cut struct {
	nodes [2]int32 // the lower first
	heal  func()
}

// changeLinks does a cut-off, slow or heal to one node.
func (r *run) changeLinks(n *node.Node, action scenario.Action) {
	l := r.cluster.links[n.ID]
	one := node.Machines(n)
	all := node.Machines(r.cluster.Nodes...)
	switch action.Do {
	case scenario.CutOff:
		l.CutOff = true
		l.cures = append(l.cures, n.World.Separate(one, all))
	case scenario.Slow:
		l.Delay += action.By
		l.cures = append(l.cures, n.World.Slow(one, all, action.By))
	default:
		l.heal()
		r.endCuts(func(c *cut) bool { return slices.Contains(c.nodes[:], n.ID) })
	}
	r.note(l.LinksChanged)
	r.whenOver(action, func() {
		l.heal()
		r.note(l.LinksChanged)
	})
}

func (l *links) heal() {
	for _, cure := range l.cures {
		cure()
	}
	l.CutOff = false
	l.Delay = 0
	l.cures = nil
}

// changeLink cuts or heals the link between two nodes.
func (r *run) changeLink(action scenario.Action) error {
	nodes := [2]int32{int32(slices.Min(action.Nodes)), int32(slices.Max(action.Nodes))}
	if action.Do == scenario.Heal {
		if !r.cluster.isCut(nodes) {
			return errNotCut
		}
		r.endCuts(func(c *cut) bool { return c.nodes == nodes })
		return nil
	}
	one, other := r.cluster.Nodes[nodes[0]-1], r.cluster.Nodes[nodes[1]-1]
	made := &cut{nodes: nodes, heal: one.World.Separate(node.Machines(one), node.Machines(other))}
	r.cluster.cuts = append(r.cluster.cuts, made)
	r.note(diary.LinkChanged{Nodes: nodes, Cut: true})
	r.whenOver(action, func() { r.endCuts(func(c *cut) bool { return c == made }) })
	return nil
}

// whenOver calls end once the action's for has passed, if it has one.
func (r *run) whenOver(action scenario.Action, end func()) {
	if action.For == 0 {
		return
	}
	at := r.Elapsed() + action.For
	r.scope.Go("undo", func(t *sched.Task) {
		if r.SleepUntil(t, at) == nil {
			end()
		}
	})
}

func (r *run) endCuts(chosen func(*cut) bool) {
	for _, nodes := range r.cluster.mend(chosen) {
		r.note(diary.LinkChanged{Nodes: nodes})
	}
}

// mend ends some cuts, and returns the links that this makes sound.
func (c *cluster) mend(chosen func(*cut) bool) (sound [][2]int32) {
	for _, ended := range slices.Clone(c.cuts) {
		if !chosen(ended) {
			continue
		}
		ended.heal()
		c.cuts = slices.DeleteFunc(c.cuts, func(other *cut) bool { return other == ended })
		if !c.isCut(ended.nodes) {
			sound = append(sound, ended.nodes)
		}
	}
	return sound
}

func (c *cluster) isCut(nodes [2]int32) bool {
	return slices.ContainsFunc(c.cuts, func(other *cut) bool { return other.nodes == nodes })
}
