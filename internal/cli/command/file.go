package command

import (
	"fmt"
	"os"

	"github.com/weirmq/weir/internal/base/textfile"
)

const maxFileMiB = 64

// ReadFile returns the bytes of a file that a flag names. The file may be a pipe.
func ReadFile(path string) ([]byte, error) { return textfile.ReadFile(os.Open, path, maxFileMiB) }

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
