package seglog

import "github.com/weirmq/weir/internal/storage/datadir"

// noteDurable raises the log's entry in the inventory. It may be called only for the copy that a
// restart would find. A failure makes recovery less strict, until the next checkpoint tries again.
func (h *home) noteDurable(offset int64) {
	h.inventoryMu.Lock()
	defer h.inventoryMu.Unlock()
	if offset > h.inventoried && datadir.WriteInventory(h.store.fs, h.dir, offset) == nil {
		h.inventoried = offset
	}
}

// IsInventoried tells whether a start would miss the log, if it vanished.
func (l *Log) IsInventoried() bool {
	l.home.inventoryMu.Lock()
	defer l.home.inventoryMu.Unlock()
	return l.home.inventoried > 0
}
