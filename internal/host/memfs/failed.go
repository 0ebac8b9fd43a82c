package memfs

import "io/fs"

// FailSync does what a kernel may when a sync fails: it takes the unsynced writes for
// written, so that no later sync writes them. It goes on serving them until the power
// is lost, unless it loses the pages at once.
func (f *file) FailSync(losePages bool) {
	_ = f.use("sync", 0, func() { // a file that is out of use has nothing to lose
		n := f.node
		n.mu.Lock()
		defer n.mu.Unlock()
		if len(n.unsynced) == 0 {
			return
		}
		for _, e := range n.unsynced {
			if e.truncate {
				n.syncedContent.apply(e)
			}
		}
		n.syncedEdits = n.syncedEdits + len(n.unsynced)
		n.unsynced = nil
		n.diverged = true
		if size := n.content.size; losePages {
			n.content = n.syncedContent.clone()
			n.content.truncate(size)
		}
	})
}

// FailSyncDir has this process's syncs of a directory do nothing until it is changed again.
func (f *FS) FailSyncDir(name string) {
	_ = f.change("sync", name, func() error { // as in FailSync
		dir, err := f.find(split(name))
		if err == nil {
			dir.takenForSyncedBy = f
		}
		return err
	})
}

// FlipBit inverts one bit of a file, counted from its start, both as it is read and as it has been synced.
func (f *FS) FlipBit(name string, bit int64) error {
	return f.inspect("flip", name, func(n *node) error {
		n.mu.Lock()
		defer n.mu.Unlock()
		if bit < 0 || bit/8 >= n.content.size {
			return fs.ErrInvalid
		}
		for _, c := range []*content{&n.content, &n.syncedContent} {
			var b [1]byte
			if c.readAt(b[:], bit/8) == 1 {
				b[0] ^= 1 << (bit % 8)
				c.writeAt(b[:], bit/8)
			}
		}
		return nil
	})
}
