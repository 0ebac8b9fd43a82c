package textfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// Property is one entry of a properties file.
type Property struct {
	Key   string
	Value string
	Line  int // the last that begins with the key, from 1; 0 if the key is written with an escape
}

// Place says where the entry is, for messages: "line 3".
func (p Property) Place() string {
	if p.Line == 0 {
		return "(line unknown)"
	}
	return fmt.Sprint("line ", p.Line)
}

// ParseProperties parses text from Decode in Java's properties format. Entries are in the order of their lines, and a repeated
// key has its last value and line. "${...}" is plain text. Space around a value is dropped, as Kafka drops it.
func ParseProperties(text string) ([]Property, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(joinSurrogates(text) + "\n"))
	if err != nil {
		// The rest of the library's message quotes the file, which may hold passwords.
		var bad Property
		_, _ = fmt.Sscanf(err.Error(), "properties: Line %d:", &bad.Line) // otherwise the line is unknown
		return nil, fmt.Errorf(`%s: expected KEY=VALUE, in which a backslash is written \\`, bad.Place())
	}
	lines := lastLineByFirstWord(text)
	var entries []Property
	for _, key := range parsed.Keys() {
		entry := Property{Key: key, Value: strings.TrimSpace(parsed.GetString(key, "")), Line: lines[key]}
		if strings.ContainsRune(entry.Key+entry.Value, utf8.RuneError) {
			return nil, fmt.Errorf(`%s: holds bytes that are not UTF-8, or a \u escape for half of a character; save the file as UTF-8`, entry.Place())
		}
		if start, _, isContinued := strings.Cut(key, "\n"); isContinued {
			entry.Line = lines[start+`\`]
			return nil, fmt.Errorf("%s: a key is continued on the next line; write it on one", entry.Place())
		}
		entries = append(entries, entry)
	}
	slices.SortStableFunc(entries, func(a, b Property) int { return cmp.Compare(a.Line, b.Line) })
	return entries, nil
}

// lastLineByFirstWord finds a key as a reader's search would, since the library keeps no positions. It knows nothing of
// the syntax, so a continued value that has a line beginning with another entry's key can give that entry the wrong line.
func lastLineByFirstWord(text string) map[string]int {
	lines := map[string]int{}
	for i, line := range strings.Split(text, "\n") {
		word := strings.TrimLeft(line, " \t\f")
		if end := strings.IndexAny(word, " \t\f:="); end >= 0 {
			word = word[:end]
		}
		lines[word] = i + 1
	}
	return lines
}
