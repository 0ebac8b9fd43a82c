//go:build !linux

package host

import "os"

func syncData(f *os.File) error { return f.Sync() }
