package datadir

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"path"

	"github.com/weirmq/weir/internal/base/checksum"
	"github.com/weirmq/weir/internal/base/sys"
)

// Inventory is the directory that tells a log which has vanished from one that was never
// written to. It has a file for each log, named as the log's directory is, which holds an
// offset that the log has durably reached.
//
// An entry is written only after what it describes is synced, and need not be synced itself.
// So a crash can make the inventory claim too little, but never too much.
const Inventory = "inventory"

// InventoryFile is the entry of the log in dir.
func InventoryFile(dir string) string { return path.Join(Inventory, path.Base(dir)) }

func encodeEntry(offset int64) []byte {
	entry := binary.BigEndian.AppendUint64(nil, uint64(offset))
	return checksum.Append(entry, 0)
}

// WriteInventory notes that the log in dir is durable below an offset.
func WriteInventory(disk sys.FS, dir string, offset int64) error {
	if err := disk.MkdirAll(Inventory); err != nil {
		return err
	}
	file, err := sys.OpenOrCreate(disk, InventoryFile(dir))
	if err != nil {
		return err
	}
	_, err = file.WriteAt(encodeEntry(offset), 0)
	return errors.Join(err, file.Close())
}

// ReadInventory returns the offset that the log in dir is known to have reached, or 0 if it has no
// entry. A torn entry still shows that the log was not empty, and so gives 1.
func ReadInventory(disk sys.FS, dir string) (int64, error) {
	entry, err := sys.ReadFile(disk, InventoryFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	const offsetBytes = 8
	if len(entry) < offsetBytes {
		return 1, nil
	}
	offset := int64(binary.BigEndian.Uint64(entry))
	if string(entry) != string(encodeEntry(offset)) {
		return 1, nil
	}
	return offset, nil
}

// InventoriedPartitions lists the directories of the partitions that have an entry.
func InventoriedPartitions(disk sys.FS) ([]string, error) {
	entries, err := disk.List(Inventory)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var dirs []string
	for _, entry := range entries {
		dir := path.Join(Topics, entry.Name)
		if _, _, ok := ParsePartitionDir(dir); ok {
			dirs = append(dirs, dir)
		}
	}
	return dirs, nil
}
