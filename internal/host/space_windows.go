package host

import "golang.org/x/sys/windows"

func (d Dir) Space() (totalBytes, freeBytes int64) {
	var free, total uint64
	name, err := windows.UTF16PtrFromString(string(d))
	if err != nil || windows.GetDiskFreeSpaceEx(name, &free, &total, nil) != nil {
		return -1, -1
	}
	return int64(total), int64(free)
}
