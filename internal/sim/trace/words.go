package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/rpc"
	"github.com/weirmq/weir/internal/sim/verdict"
)

const none = "none"

func span(first, last int64) (offsets []int64) {
	for offset := first; offset <= last; offset++ {
		offsets = append(offsets, offset)
	}
	return offsets
}

// Ranges writes offsets as in "0-3, 7".
func Ranges(offsets []int64) string {
	var parts []string
	for i := 0; i < len(offsets); i++ {
		first := offsets[i]
		for i+1 < len(offsets) && offsets[i+1] == offsets[i]+1 {
			i++
		}
		if first == offsets[i] {
			parts = append(parts, number(first))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", first, offsets[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// Places writes places as in "orders-0@0-3, 7; orders-1@2", or without the
// partition if it is the one implied.
func Places(places []verdict.Place, implied client.Partition) string {
	var parts []string
	for rest := slices.SortedFunc(slices.Values(places), verdict.Compare); len(rest) > 0; {
		p := rest[0].In()
		var offsets []int64
		for ; len(rest) > 0 && rest[0].In() == p; rest = rest[1:] {
			offsets = append(offsets, rest[0].Offset)
		}
		parts = append(parts, qualify(p, implied, Ranges(offsets)))
	}
	return cmp.Or(strings.Join(parts, "; "), none)
}

func qualify(p, implied client.Partition, text string) string {
	if p == implied {
		return text
	}
	return Name(p) + "@" + text
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func orDash(n int64) string {
	if n < 0 {
		return "-"
	}
	return number(n)
}

// show writes a record as a scenario does.
func show(key, value []byte) string {
	if key != nil {
		return string(key) + "=" + string(value)
	}
	return cmp.Or(string(value), "null")
}

func showMessages(messages []client.Message) string {
	const most = 6
	var parts []string
	for _, m := range messages[:min(len(messages), most)] {
		parts = append(parts, show(m.Key, m.Value))
	}
	if len(messages) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(parts, ", "), len(messages)-most)
	}
	return strings.Join(parts, ", ")
}

// brief is Kafka's name for an error, where it has one.
func brief(err error) string {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !errors.Is(err, client.ErrTimeout) {
		return refusal.Message
	} else if errors.Is(err, rpc.ErrDisconnected) {
		return "the connection closed"
	}
	return err.Error()
}
