package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Type is a setting's type, numbered as DescribeConfigs numbers it.
type Type int8

// The types in use.
const (
	TypeBoolean  Type = 1
	TypeString   Type = 2
	TypeInt      Type = 3
	TypeShort    Type = 4
	TypeLong     Type = 5
	TypeDouble   Type = 6
	TypeList     Type = 7
	TypePassword Type = 9
)

// kind is a set of allowed values, and how text becomes one.
type kind[T any] struct {
	wire Type
	// allowed completes the sentence "It must be ...".
	allowed string
	// parse is given trimmed text. Its error completes the sentence "The value ...".
	parse func(text string) (T, error)
}

type untypedKind struct {
	wire    Type
	allowed string
	parse   func(text string) (any, error)
}

func (k kind[T]) untyped() untypedKind {
	return untypedKind{k.wire, k.allowed, func(text string) (any, error) { return k.parse(strings.TrimSpace(text)) }}
}

// custom is the kind whose values are those that accept reports true for.
func custom[T any](wire Type, allowed string, accept func(text string) (T, bool)) kind[T] {
	return kind[T]{wire, allowed, func(text string) (T, error) {
		value, ok := accept(text)
		if !ok {
			return value, errors.New("must be " + allowed)
		}
		return value, nil
	}}
}

func wholeNumber[T int | int64](wire Type, least, most int64) kind[T] {
	allowed := "a whole number"
	if most < math.MaxInt64 {
		allowed += " from " + strconv.FormatInt(least, 10) + " to " + strconv.FormatInt(most, 10)
	} else if least > math.MinInt64 {
		allowed += " from " + strconv.FormatInt(least, 10)
	}
	return custom(wire, allowed, func(text string) (T, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return T(n), err == nil && n >= least && n <= most
	})
}

func shortFrom(least int64) kind[int]        { return wholeNumber[int](TypeShort, least, math.MaxInt16) }
func intFrom(least int64) kind[int]          { return intBetween(least, math.MaxInt32) }
func intBetween(least, most int64) kind[int] { return wholeNumber[int](TypeInt, least, most) }
func longFrom(least int64) kind[int64]       { return wholeNumber[int64](TypeLong, least, math.MaxInt64) }

// millis reads a number of milliseconds as a duration.
func millis[T int | int64](k kind[T]) kind[time.Duration] { return duration(k, time.Millisecond) }

// duration reads a number of units as a duration of at most a century, so that a few can be added without overflow.
func duration[T int | int64](k kind[T], unit time.Duration) kind[time.Duration] {
	const century = 100 * 365 * 24 * time.Hour
	return kind[time.Duration]{k.wire, k.allowed, func(text string) (time.Duration, error) {
		n, err := k.parse(text)
		most := int64(century / unit)
		return time.Duration(max(min(int64(n), most), -most)) * unit, err
	}}
}

func ratio() kind[float64] {
	return custom(TypeDouble, "a number from 0 to 1", func(text string) (float64, bool) {
		f, err := strconv.ParseFloat(text, 64)
		return f, err == nil && f >= 0 && f <= 1
	})
}

func boolean() kind[bool] {
	return custom(TypeBoolean, "true or false", func(text string) (bool, bool) {
		isTrue := strings.EqualFold(text, "true")
		return isTrue, isTrue || strings.EqualFold(text, "false")
	})
}

func anyText() kind[string] {
	return custom(TypeString, "text", func(text string) (string, bool) { return text, true })
}

func oneOf(choices ...string) kind[string] {
	return custom(TypeString, "one of "+strings.Join(choices, ", "), func(text string) (string, bool) {
		return text, slices.Contains(choices, text)
	})
}

// listOf is a comma-separated list of the choices, or of anything if none is given.
func listOf(choices ...string) kind[[]string] {
	allowed := "a comma-separated list"
	if len(choices) > 0 {
		allowed += " of " + strings.Join(choices, ", ")
	}
	return custom(TypeList, allowed, func(text string) ([]string, bool) {
		items := splitList(text)
		return items, !slices.ContainsFunc(items, func(item string) bool {
			return item == "" || len(choices) > 0 && !slices.Contains(choices, item)
		})
	})
}

// splitList returns a list's items, each once.
func splitList(text string) []string {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	var items []string
	seen := map[string]bool{}
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if !seen[item] {
			seen[item] = true
			items = append(items, item)
		}
	}
	return items
}

// canonical is valid text as Kafka describes it.
func (k untypedKind) canonical(text string) string {
	text = strings.TrimSpace(text)
	switch k.wire {
	case TypeBoolean:
		return strings.ToLower(text)
	case TypeShort, TypeInt, TypeLong:
		n, _ := strconv.ParseInt(text, 10, 64)
		return strconv.FormatInt(n, 10)
	case TypeDouble:
		f, _ := strconv.ParseFloat(text, 64)
		if f == math.Trunc(f) {
			return fmt.Sprintf("%.1f", f)
		}
		return strconv.FormatFloat(f, 'f', -1, 64)
	case TypeList:
		return strings.Join(splitList(text), ",")
	default:
		return text
	}
}
