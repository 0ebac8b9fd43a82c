// Package textfile reads a file that a person saved, turns its bytes into text, and parses Java properties text.
package textfile

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns data as UTF-8 text whose lines end in "\n". The encoding is UTF-8 unless a byte order mark names
// UTF-16. A byte that is not valid in the encoding becomes U+FFFD, so one in a comment does no harm.
func Decode(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return "", fmt.Errorf("cannot be read as text (%w); save it as UTF-8", err)
	}
	text := string(decoded)
	if strings.ContainsRune(text, 0) {
		return "", errors.New("holds NUL bytes, so it is not UTF-8 text; save it as UTF-8")
	}
	return lineEndings.Replace(text), nil
}
