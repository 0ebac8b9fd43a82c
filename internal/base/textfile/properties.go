package textfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// Property is one entry of a properties file.
type Property struct {
	Key   string
	Value string
	Line  int // where the entry starts, from 1
}

var loader = properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}

// ParseProperties parses text from Decode in Java's properties format. Entries keep their order, a repeated key appears
// each time (the last one should win), and "${...}" is plain text. Space around a value is dropped, as Kafka drops it.
//
// The syntax is the library's alone. It reports no positions, which messages need, so it is given one entry at a time.
func ParseProperties(text string) ([]Property, error) {
	lines := strings.Split(text, "\n")
	var entries []Property
	for first := 0; first < len(lines); {
		end := first + linesInEntry(lines[first:])
		entry, found, err := parseEntry(strings.Join(lines[first:end], "\n"))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", first+1, err)
		}
		if found {
			entry.Line = first + 1
			entries = append(entries, entry)
		}
		first = end
	}
	return entries, nil
}

// linesInEntry counts the lines that belong with the first. A line is the last of its entry if the library
// takes a key that follows it for a key.
func linesInEntry(lines []string) int {
	const nextKey = "\x00" // Decode lets no NUL through
	prefix := ""
	for i, line := range lines {
		parsed, err := loader.LoadBytes([]byte(prefix + line + "\n" + nextKey))
		if err != nil {
			return i + 1 // parseEntry reports it
		}
		if _, ok := parsed.Get(nextKey); ok {
			return i + 1
		}
		prefix = "key=" // the further lines are parts of a value
	}
	return len(lines)
}

// parseEntry parses text that holds at most one entry.
func parseEntry(text string) (entry Property, found bool, err error) {
	text, paired := joinSurrogates(text)
	parsed, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil {
		return Property{}, false, errors.New(`expected KEY=VALUE, in which a backslash is written \\`)
	}
	if parsed.Len() == 0 {
		return Property{}, false, nil
	}
	if !paired {
		return Property{}, false, errors.New(`holds half of a character; an escape from \uD800 to \uDBFF must be followed by one from \uDC00 to \uDFFF`)
	}
	key := parsed.Keys()[0]
	value := parsed.GetString(key, "")
	if strings.ContainsRune(key+value, utf8.RuneError) {
		return Property{}, false, errors.New("holds bytes that are not UTF-8; save the file as UTF-8")
	}
	return Property{Key: key, Value: strings.TrimSpace(value)}, true, nil
}
