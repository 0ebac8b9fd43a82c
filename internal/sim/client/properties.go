package client

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Properties are a client's settings, under Kafka's names.
type Properties map[string]string

// Property describes one setting that a model client honours.
type Property struct {
	Name    string
	Default string
	// Choices lists the valid values, where they are few.
	Choices []string
}

// PropertyError is a property that is unknown or has a bad value.
type PropertyError struct {
	Name    string
	Problem string
}

func (e *PropertyError) Error() string { return e.Name + " " + e.Problem }

// ProducerProperties lists what NewProducer accepts.
func ProducerProperties() []Property { return describe(readProducerConfig) }

// ConsumerProperties lists what NewConsumer accepts.
func ConsumerProperties() []Property { return describe(readConsumerConfig) }

// ShareConsumerProperties lists what NewShareConsumer accepts.
func ShareConsumerProperties() []Property { return describe(readShareConfig) }

// CheckProducer returns the *PropertyError values that NewProducer would.
func CheckProducer(given Properties) error { return check(given, readProducerConfig) }

// CheckConsumer returns the *PropertyError values that NewConsumer would.
func CheckConsumer(given Properties) error { return check(given, readConsumerConfig) }

// CheckShareConsumer returns the *PropertyError values that NewShareConsumer would.
func CheckShareConsumer(given Properties) error { return check(given, readShareConfig) }

// reader hands out values, and learns from the asking which properties exist.
type reader struct {
	given    Properties
	known    []Property
	problems []error
}

func describe[C any](read func(*reader) C) []Property {
	var r reader
	read(&r)
	return slices.SortedFunc(slices.Values(r.known), func(a, b Property) int { return strings.Compare(a.Name, b.Name) })
}

func check[C any](given Properties, read func(*reader) C) error {
	_, err := parse(given, read)
	return err
}

func parse[C any](given Properties, read func(*reader) C) (C, error) {
	r := reader{given: given}
	config := read(&r)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.ContainsFunc(r.known, func(p Property) bool { return p.Name == name }) {
			r.refuse(name, "is not a property that this model client has")
		}
	}
	return config, errors.Join(r.problems...)
}

func (r *reader) refuse(name, format string, args ...any) {
	r.problems = append(r.problems, &PropertyError{Name: name, Problem: fmt.Sprintf(format, args...)})
}

func (r *reader) has(name string) bool {
	_, given := r.given[name]
	return given
}

func (r *reader) text(name, fallback string, choices ...string) string {
	r.known = append(r.known, Property{Name: name, Default: fallback, Choices: choices})
	if !r.has(name) {
		return fallback
	}
	value := strings.TrimSpace(r.given[name])
	if len(choices) == 0 {
		return value
	} else if !slices.Contains(choices, strings.ToLower(value)) {
		r.refuse(name, "must be one of %s, not %q", strings.Join(choices, ", "), value)
		return fallback
	}
	return strings.ToLower(value)
}

func (r *reader) boolean(name string, fallback bool) bool {
	return r.text(name, strconv.FormatBool(fallback), "true", "false") == "true"
}

func (r *reader) integer(name string, fallback, least int) int {
	text := r.text(name, strconv.Itoa(fallback))
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(value) < least {
		r.refuse(name, "must be a whole number from %d to %d, not %q", least, math.MaxInt32, text)
		return fallback
	}
	return int(value)
}

func (r *reader) duration(name string, fallbackMillis, leastMillis int) time.Duration {
	return time.Duration(r.integer(name, fallbackMillis, leastMillis)) * time.Millisecond
}

type networkConfig struct {
	clientID                                     string
	requestTimeout, retryBackoff, metadataMaxAge time.Duration
	autoCreateTopics                             bool
	// firstGeneration is set once a producer knows that its transactions are.
	firstGeneration bool
}

func readNetworkConfig(r *reader, clientID string) networkConfig {
	return networkConfig{
		clientID:       r.text("client.id", clientID),
		requestTimeout: r.duration("request.timeout.ms", 30_000, 1),
		// Without any pause, retries would keep virtual time from moving.
		retryBackoff:   max(r.duration("retry.backoff.ms", 100, 0), time.Millisecond),
		metadataMaxAge: r.duration("metadata.max.age.ms", 300_000, 0),
	}
}
