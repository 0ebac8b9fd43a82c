package textfile

import (
	"regexp"
	"strconv"
	"unicode/utf16"
)

// surrogates matches an escaped backslash, a pair of UTF-16 surrogates, or one alone.
var surrogates = regexp.MustCompile(`\\\\|\\u(?i:(d[89ab][0-9a-f]{2}))(?:\\\n[ \t\f]*)?\\u(?i:(d[c-f][0-9a-f]{2}))|\\u(?i:d[89a-f][0-9a-f]{2})`)

// joinSurrogates writes out each character that Java escapes as two halves, which the library would decode apart.
// It also reports whether every half had its partner.
func joinSurrogates(entry string) (joined string, paired bool) {
	paired = true
	joined = surrogates.ReplaceAllStringFunc(entry, func(escape string) string {
		if escape == `\\` {
			return escape
		}
		halves := surrogates.FindStringSubmatch(escape)
		high, highErr := strconv.ParseUint(halves[1], 16, 16)
		low, lowErr := strconv.ParseUint(halves[2], 16, 16)
		if highErr != nil || lowErr != nil {
			paired = false
			return escape
		}
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
	return joined, paired
}
