//go:build linux || darwin

package host

import "golang.org/x/sys/unix"

func (d Dir) Space() (totalBytes, freeBytes int64) {
	var volume unix.Statfs_t
	if unix.Statfs(string(d), &volume) != nil {
		return -1, -1
	}
	blockBytes := uint64(volume.Bsize)
	return int64(volume.Blocks * blockBytes), int64(volume.Bavail * blockBytes)
}
