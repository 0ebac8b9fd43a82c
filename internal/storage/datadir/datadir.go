// Package datadir recognises and initialises a data directory. The directory
// carries a format number that only rises, so that no Weir writes into one that
// it does not understand, or into somebody else's.
package datadir

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// The names at the top of a data directory.
const (
	FormatFile      = "weir.format"      // the format number in decimal, and a newline
	LockFile        = "weir.lock"        // empty; held by the running process
	ReserveFile     = "weir.reserve"     // room that is given up when the disk is full
	NodeFile        = "weir.node"        // only in a node of a cluster
	LoginFile       = "weir.login"       // empty; clients must log in, unless the settings choose a protocol
	SalvagingFile   = "weir.salvaging"   // empty; a salvage of the metadata is under way
	GenerationsFile = "weir.generations" // only in a node of a cluster
	Audit           = "audit"
	History         = "history" // may be absent
	Salvaged        = "salvaged"
	Topics          = "topics"
	Metadata        = "metadata"
)

// harmless are the names in a directory that still counts as empty: what file systems, storage servers and
// desktops put into any directory, and what a crash during initialisation leaves. They are in lower case.
var harmless = []string{
	"lost+found", ".snapshot", ".snapshots", "~snapshot", "#snapshot", ".zfs", ".ckpt", ".etc", "#recycle", "@eadir", "aquota.user", "aquota.group",
	".ds_store", ".localized", ".fseventsd", ".spotlight-v100", ".trashes", ".temporaryitems", ".documentrevisions-v100", ".metadata_never_index",
	"thumbs.db", "desktop.ini", "system volume information", "$recycle.bin", ".directory",
	".gitkeep", ".keep", ".gitignore",
	LockFile, FormatFile + sys.TempSuffix, ProxyFile + sys.TempSuffix,
}

// harmlessPrefixes begin macOS's sidecar files, a desktop's trash, and the files that NFS keeps for a while.
var harmlessPrefixes = []string{"._", ".trash-", ".nfs"}

func isHarmless(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(harmless, name) || slices.ContainsFunc(harmlessPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Check refuses a directory that this version must not write to. It changes nothing.
func Check(fs sys.FS) error {
	_, err := readFormat(fs)
	return err
}

// Prepare checks the directory, and initialises it if it is empty.
func Prepare(t *sched.Task, fs sys.FS) error {
	format, err := readFormat(fs)
	if err != nil {
		return err
	}
	if file, err := fs.Open(SalvagingFile); err == nil {
		return errors.Join(fmt.Errorf("a salvage of %s was interrupted; run `weir salvage` again", fs.Display(".")), file.Close())
	}
	if format < firstFormat {
		err = writeFormat(t, fs, firstFormat)
	} else {
		// A killed process may have left the file's name unsynced, and it must be durable before any other.
		err = fs.SyncDir(t, ".")
	}
	// Beside metadata, a missing Topics may be a loss, which only whoever reads that metadata can tell.
	if metadata, _ := fs.List(Metadata); err == nil && len(metadata) == 0 {
		err = fs.MkdirAll(Topics)
	}
	if err == nil {
		err = errors.Join(fs.MkdirAll(Metadata), fs.SyncDir(t, "."))
	}
	if err != nil {
		return fmt.Errorf("cannot prepare the data directory: %w", err)
	}
	return nil
}

// readFormat returns 0 for an empty directory.
func readFormat(fs sys.FS) (int, error) {
	entries, err := fs.List(".")
	if err != nil {
		return 0, fmt.Errorf("cannot read the data directory: %w", err)
	}
	if !Holds(entries, FormatFile) {
		return 0, refuseUnlessEmpty(fs.Display("."), entries)
	}
	data, err := sys.ReadFile(fs, FormatFile)
	if err != nil {
		return 0, fmt.Errorf("cannot read the data directory's format: %w", err)
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil || format < firstFormat {
		return 0, fmt.Errorf("%s is damaged: it should hold a format number; %s", fs.Display(FormatFile), Remedy(fs, "restore it from a backup"))
	}
	if format > Format {
		return 0, fmt.Errorf("%s has format %d, and this Weir knows formats up to %d; run the newer Weir that wrote it", fs.Display("."), format, Format)
	}
	return format, nil
}

func refuseUnlessEmpty(dir string, entries []sys.Entry) error {
	if Holds(entries, ProxyFile) {
		return fmt.Errorf("%s holds a proxy's audit, which a broker cannot use and has not touched; choose an empty or new directory", dir)
	}
	if Holds(entries, "meta.properties") {
		return fmt.Errorf("%s holds Apache Kafka's data, which Weir cannot use and has not touched; choose an empty or new directory", dir)
	}
	for _, entry := range entries {
		if !isHarmless(entry.Name) {
			return fmt.Errorf("%s is not a Weir data directory (it holds %q and no %s) and has not been touched; choose an empty or new directory",
				dir, entry.Name, FormatFile)
		}
	}
	return nil
}

// Holds tells whether a directory has an entry of that name.
func Holds(entries []sys.Entry, name string) bool {
	return slices.ContainsFunc(entries, func(entry sys.Entry) bool { return entry.Name == name })
}
