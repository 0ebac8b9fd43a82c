package datadir

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// A proxy's directory holds only Audit and History. It has ProxyFile in place of FormatFile, so that neither a
// broker nor a proxy opens the other's. The two count their formats apart.
const (
	ProxyFile   = "weir.proxy"
	proxyFormat = 1
)

// CheckForProxy refuses a directory that a proxy of this version must not write to. It changes nothing.
func CheckForProxy(fs sys.FS) error {
	entries, err := fs.List(".")
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the data directory: %w", err)
	case Holds(entries, FormatFile):
		return fmt.Errorf("%s holds a broker's data, which a proxy cannot use and has not touched; choose an empty or new directory", fs.Display("."))
	case !Holds(entries, ProxyFile):
		return refuseUnlessEmpty(fs.Display("."), entries)
	}
	data, err := sys.ReadFile(fs, ProxyFile)
	if err != nil {
		return fmt.Errorf("cannot read the data directory's format: %w", err)
	}
	if format := strings.TrimSpace(string(data)); format != strconv.Itoa(proxyFormat) {
		return fmt.Errorf("%s has the format %.20q, and this Weir's proxy knows only %d; run the newer Weir that wrote it", fs.Display("."), format, proxyFormat)
	}
	return nil
}

// PrepareForProxy checks the directory, and marks it as a proxy's.
func PrepareForProxy(t *sched.Task, fs sys.FS) error {
	if err := CheckForProxy(fs); err != nil {
		return err
	}
	if err := sys.ReplaceFile(t, fs, ProxyFile, []byte(strconv.Itoa(proxyFormat)+"\n")); err != nil {
		return fmt.Errorf("cannot prepare the data directory: %w", err)
	}
	return nil
}
