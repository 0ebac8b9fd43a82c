package textfile

import (
	"fmt"
	"io"
)

// ReadFile returns the bytes of a file that a person named, which may be a pipe. It refuses one of more than maxMiB.
// The caller gives os.Open, since core packages use this one too, and may not reach the disk through it.
func ReadFile[File io.ReadCloser](open func(string) (File, error), path string, maxMiB int) ([]byte, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	maxBytes := int64(maxMiB) << 20
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if int64(len(data)) > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; check that it is the right file", path, maxMiB)
	}
	return data, err
}
