// Package effects reads what an application did, and finds the records' ids in it.
package effects

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// MaxBytes is the most that is read from one source at a time.
const MaxBytes = 64 << 20

// Sequence is entries whose order means something: the lines of a file or of a command's
// output, or the committed records of one partition.
type Sequence []string

// Found is the effects of some ids.
type Found struct {
	// Counts has the number of entries that hold each id. An id that is in none is absent.
	Counts map[string]int
	// Order has, for each sequence, the ids in the order of their first entries.
	Order [][]string
}

// Find counts the entries that hold each id as a whole word, which is with no letter, digit
// or underscore run on to either end. An entry counts once for an id, however often it holds it.
func Find(sequences []Sequence, ids []string) Found {
	m := newMatcher(ids)
	found := Found{Counts: map[string]int{}}
	for _, sequence := range sequences {
		var order []string
		seen := map[string]bool{}
		for _, entry := range sequence {
			for _, id := range m.idsIn(entry) {
				found.Counts[id]++
				if !seen[id] {
					seen[id] = true
					order = append(order, id)
				}
			}
		}
		found.Order = append(found.Order, order)
	}
	return found
}

// matcher looks up the text at each word boundary once for each length that an id has,
// so its cost does not grow with the number of ids.
type matcher struct {
	ids     map[string]bool
	lengths []int // the longest first
	begins  [256]bool
}

func newMatcher(ids []string) *matcher {
	m := &matcher{ids: map[string]bool{}}
	for _, id := range ids {
		m.ids[id] = true
		m.begins[id[0]] = true
		m.lengths = append(m.lengths, len(id))
	}
	slices.Sort(m.lengths)
	m.lengths = slices.Compact(m.lengths)
	slices.Reverse(m.lengths)
	return m
}

// idsIn takes the longest id at each place, so that "order-1-b" is no effect of "order-1" if both are ids.
func (m *matcher) idsIn(entry string) []string {
	var ids []string
	for start := 0; start < len(entry); start++ {
		if !m.begins[entry[start]] || splitsWord(entry, start) {
			continue
		}
		for _, length := range m.lengths {
			end := start + length
			if end > len(entry) || !m.ids[entry[start:end]] || splitsWord(entry, end) {
				continue
			}
			if !slices.Contains(ids, entry[start:end]) {
				ids = append(ids, entry[start:end])
			}
			start = end - 1
			break
		}
	}
	return ids
}

func splitsWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return inWord(before) && inWord(after)
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
