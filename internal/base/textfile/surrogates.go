package textfile

import (
	"regexp"
	"strconv"
	"unicode/utf16"
)

// surrogates matches an escaped backslash, or a pair of UTF-16 surrogates, which may have a line's end between them.
var surrogates = regexp.MustCompile(`\\\\|\\u(?i:(d[89ab][0-9a-f]{2}))(\\\n[ \t\f]*)?\\u(?i:(d[c-f][0-9a-f]{2}))`)

// joinSurrogates writes out each character that Java escapes as two halves, which the library would decode apart.
func joinSurrogates(text string) string {
	return surrogates.ReplaceAllStringFunc(text, func(escape string) string {
		if escape == `\\` {
			return escape
		}
		parts := surrogates.FindStringSubmatch(escape)
		high, _ := strconv.ParseUint(parts[1], 16, 16) // the pattern admits only four hex digits
		low, _ := strconv.ParseUint(parts[3], 16, 16)
		return parts[2] + string(utf16.DecodeRune(rune(high), rune(low)))
	})
}
