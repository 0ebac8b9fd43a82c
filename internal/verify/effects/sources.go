package effects

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/textfile"
	"github.com/weirmq/weir/internal/verify/process"
)

// FromCommand runs a command, and returns the lines that it prints.
func FromCommand(ctx context.Context, command process.Command, limit time.Duration) ([]string, error) {
	output, err := process.Output(ctx, command, limit, MaxBytes)
	if err != nil {
		return nil, err
	}
	return lines(output)
}

// FromFile returns the lines of a file.
func FromFile(path string) ([]string, error) {
	about, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	// Opening a pipe could wait for ever, and what it holds can be read only once.
	if !about.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	}
	return lines(data)
}

func lines(data []byte) ([]string, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	return strings.Split(text, "\n"), nil
}
