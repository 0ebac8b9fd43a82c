package textfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// Property is one entry of a properties file.
type Property struct {
	Key   string
	Value string
	Line  int // where the entry starts, from 1
}

// ParseProperties parses text from Decode in Java's properties format. Entries keep their order, a repeated key appears
// each time (the last one should win), and "${...}" is plain text. Space around a value is dropped, as Kafka drops it.
func ParseProperties(text string) ([]Property, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	lines := strings.Split(text, "\n")
	var entries []Property
	for next := 0; next < len(lines); {
		first := next
		for next < len(lines)-1 && continues(lines[next]) && !isComment(lines[first]) {
			next++
		}
		next++
		entry, whole := joinSurrogates(strings.Join(lines[first:next], "\n"))
		if !whole && !isComment(lines[first]) {
			return nil, fmt.Errorf(`line %d: holds half of a character; an escape from \uD800 to \uDBFF must be followed by one from \uDC00 to \uDFFF`, first+1)
		}
		// The library does not tell where an entry stood, so it is given one entry at a time.
		parsed, err := loader.LoadBytes([]byte(entry + "\n"))
		if err != nil {
			return nil, fmt.Errorf(`line %d: expected KEY=VALUE, in which a backslash is written \\`, first+1)
		}
		for _, key := range parsed.Keys() {
			value, _ := parsed.Get(key)
			if strings.ContainsRune(key+value, utf8.RuneError) {
				return nil, fmt.Errorf("line %d: holds bytes that are not UTF-8; save the file as UTF-8", first+1)
			}
			entries = append(entries, Property{Key: key, Value: strings.TrimSpace(value), Line: first + 1})
		}
	}
	return entries, nil
}

// surrogates matches an escaped backslash, a pair of UTF-16 surrogates, or one alone.
var surrogates = regexp.MustCompile(`\\\\|\\u(?i:(d[89ab][0-9a-f]{2}))(?:\\\n[ \t\f]*)?\\u(?i:(d[c-f][0-9a-f]{2}))|\\u(?i:d[89a-f][0-9a-f]{2})`)

// joinSurrogates writes out each character that Java escapes as two halves, which the library would decode apart.
func joinSurrogates(entry string) (joined string, whole bool) {
	whole = true
	joined = surrogates.ReplaceAllStringFunc(entry, func(escape string) string {
		halves := surrogates.FindStringSubmatch(escape)
		high, highErr := strconv.ParseUint(halves[1], 16, 16)
		low, lowErr := strconv.ParseUint(halves[2], 16, 16)
		if highErr != nil || lowErr != nil {
			whole = whole && escape == `\\`
			return escape
		}
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
	return joined, whole
}

// continues reports whether line ends in a backslash that is not itself escaped.
func continues(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

func isComment(line string) bool {
	line = strings.TrimLeft(line, " \t\f")
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!")
}
