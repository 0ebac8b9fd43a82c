package audit

import "slices"

// sharing is how much speaks for several applications reading a partition under one identity.
type sharing int

const (
	unshared sharing = iota
	// suspected follows a stream that no owner has claimed. It may be a former owner's last fetch.
	suspected
	proved
)

// maxFormerSharers bounds those that one log remembers.
const maxFormerSharers = 16

// formerSharer is a shared identity under which nobody reads or owns the partition at present.
type formerSharer struct {
	identity identity
	sharing  sharing
}

func (n *namesakes) mayBeSeveral() bool { return n.sharing >= suspected }

// areSeveral tells whether the identity has read the partition for two groups at once, or steadily for none.
// Any stream may then be a stranger's, so a group is not blamed for where one starts.
func (n *namesakes) areSeveral() bool { return n.sharing == proved }

func (n *namesakes) noteShared(level sharing) { n.sharing = max(n.sharing, level) }

// rememberSharing makes room by forgetting a suspicion, if there is one.
func (log *logModel) rememberSharing(gone *namesakes) {
	if gone.sharing == unshared {
		return
	}
	log.formerSharers = append(log.formerSharers, formerSharer{gone.identity, gone.sharing})
	if len(log.formerSharers) <= maxFormerSharers {
		return
	}
	weakest := slices.IndexFunc(log.formerSharers, func(f formerSharer) bool { return f.sharing == suspected })
	if weakest < 0 {
		weakest = 0
		log.hasForgottenSharer = true
	}
	log.formerSharers = slices.Delete(log.formerSharers, weakest, weakest+1)
}

// recallSharing is for an identity that comes into use.
func (log *logModel) recallSharing(who identity) sharing {
	level := unshared
	i := slices.IndexFunc(log.formerSharers, func(f formerSharer) bool { return f.identity == who })
	if i >= 0 {
		level = log.formerSharers[i].sharing
		log.formerSharers = slices.Delete(log.formerSharers, i, i+1)
	}
	if log.hasForgottenSharer {
		return proved
	}
	return level
}
