package output

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Stream is standard output. It remembers its first failed write, so that a full disk cannot pass for success.
type Stream struct {
	file *os.File
	err  error
}

// NewStream returns a Stream that writes to file.
func NewStream(file *os.File) *Stream { return &Stream{file: file} }

func (s *Stream) Write(data []byte) (int, error) {
	written, err := s.file.Write(data)
	// A reader that has seen enough, as head does, is no failure.
	if err != nil && s.err == nil && !errors.Is(err, syscall.EPIPE) {
		s.err = err
	}
	return written, err
}

// Fd returns the file descriptor under the stream.
func (s *Stream) Fd() uintptr { return s.file.Fd() }

// Err returns the error of the first write that failed.
func (s *Stream) Err() error { return s.err }

// IsTerminal reports whether stream, a reader or writer, is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}

// EscapeName makes name safe to show within a line, by writing each control character as an escape such as \x1b.
func EscapeName(name string) string {
	return string(appendEscaped(nil, []byte(name), "", `\x%02x`))
}

// EscapeText is EscapeName for text of several lines: it keeps tabs and line feeds.
func EscapeText(text string) string {
	return string(AppendText(nil, []byte(text)))
}

// AppendText appends the EscapeText form of data to buffer.
func AppendText(buffer, data []byte) []byte {
	return appendEscaped(buffer, data, "\t\n", `\x%02x`)
}

// appendEscaped escapes bytes that are not UTF-8, the characters that reorder text, and control characters other than
// those in keep. Bytes and ASCII are written with byteFormat.
func appendEscaped(buffer, data []byte, keep, byteFormat string) []byte {
	for len(data) > 0 {
		character, size := utf8.DecodeRune(data)
		invalid := character == utf8.RuneError && size == 1
		acts := unicode.IsControl(character) || size > 1 && unicode.Is(unicode.Bidi_Control, character)
		switch {
		case !invalid && (!acts || strings.ContainsRune(keep, character)):
			buffer = append(buffer, data[:size]...)
		case size == 1:
			buffer = fmt.Appendf(buffer, byteFormat, data[0])
		default:
			buffer = fmt.Appendf(buffer, `\u%04x`, character)
		}
		data = data[size:]
	}
	return buffer
}
