package command

import (
	"fmt"
	"io"
	"os"

	"github.com/weirmq/weir/internal/textfile"
)

const maxFileBytes = 64 << 20

// ReadFile returns the bytes of a file that a flag names. The file may be a pipe.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; check that it is the right file", path, maxFileBytes>>20)
	}
	return data, err
}

// ReadText returns the text of a file that a flag names, however it was saved.
func ReadText(path string) (string, error) {
	data, err := ReadFile(path)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}
