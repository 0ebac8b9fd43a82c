package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// Guarantee is what is expected of each record.
type Guarantee string

// The guarantees.
const (
	AtLeastOnce Guarantee = "at-least-once"
	ExactlyOnce Guarantee = "exactly-once"
	AtMostOnce  Guarantee = "at-most-once"
)

func (g Guarantee) forbidsLoss() bool       { return g != AtMostOnce }
func (g Guarantee) forbidsDuplicates() bool { return g != AtLeastOnce }

// The limits of the options. docs/verify.md lists them.
const (
	MaxRecords     = 10_000
	MaxRecordBytes = 512 << 10
	maxInputBytes  = 64 << 20
	maxPartitions  = 1000
	maxRepeat      = 1000
	maxJobs        = 64
	maxFirst       = 1 << 40
	maxWait        = 24 * time.Hour
)

// Options says what to verify. Each field is the flag of the same name, which docs/verify.md describes.
type Options struct {
	Command []string
	Setup   string

	Topic      string
	Partitions int
	Group      string
	Settings   []config.Assignment

	Records    int
	First      int64
	Key, Value string
	// Input, unless it is nil, is written in place of the templates' records.
	Input []Record

	EffectsCommands, EffectsFiles, EffectsTopics []string

	Expect  Guarantee
	Ordered bool

	Disturb      []string
	Seed         uint64
	Repeat, Jobs int

	Timeout, Settle, Grace time.Duration

	// ReplayFlags are the flags that every run's replay command starts with.
	ReplayFlags []string
}

// Validate names the first option that is wrong.
func (o *Options) Validate() error {
	for _, check := range []func() error{o.checkRequired, o.checkRanges, o.checkNames, o.checkTemplates, o.checkInput} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) checkRequired() error {
	switch {
	case len(o.Command) == 0 || o.Command[0] == "":
		return errors.New("give the application's command after --, as in: weir verify --topic orders --effects-file '{dir}/done' -- ./service")
	case o.Topic == "":
		return errors.New("--topic is required: it names the topic that the application reads")
	case len(o.EffectsCommands)+len(o.EffectsFiles)+len(o.EffectsTopics) == 0:
		return errors.New("say where to find what the application did, with --effects-cmd, --effects-file or --effects-topic")
	}
	for _, sources := range [][]string{o.EffectsCommands, o.EffectsFiles, o.EffectsTopics} {
		for i, source := range sources {
			if strings.TrimSpace(source) == "" {
				return errors.New("a source of effects is empty; give each a command, a file or a topic")
			}
			if slices.Contains(sources[:i], source) {
				return fmt.Errorf("%q is given twice as a source of effects, so each effect would count twice", source)
			}
		}
	}
	return nil
}

func (o *Options) checkRanges() error {
	for _, number := range []struct {
		name               string
		value, least, most int64
	}{
		{"the partitions of --topic", int64(o.Partitions), 1, maxPartitions},
		{"--records", int64(o.Records), 1, MaxRecords},
		{"--first", o.First, 0, maxFirst},
		{"--repeat", int64(o.Repeat), 1, maxRepeat},
		{"--jobs", int64(o.Jobs), 1, maxJobs},
	} {
		if number.value < number.least || number.value > number.most {
			return fmt.Errorf("%s must be from %d to %d, not %d", number.name, number.least, number.most, number.value)
		}
	}
	if min(o.Timeout, o.Settle, o.Grace) <= 0 || max(o.Timeout, o.Settle, o.Grace) > maxWait {
		return errors.New("--timeout, --settle and --grace must each be more than 0 and at most 24h")
	}
	if o.Settle >= o.Timeout {
		return fmt.Errorf("--settle (%v) must be shorter than --timeout (%v)", o.Settle, o.Timeout)
	}
	return nil
}

func (o *Options) checkNames() error {
	if !slices.Contains([]Guarantee{AtLeastOnce, ExactlyOnce, AtMostOnce}, o.Expect) {
		return fmt.Errorf("--expect takes %s, %s or %s, not %q", AtLeastOnce, ExactlyOnce, AtMostOnce, o.Expect)
	}
	for _, topic := range append([]string{o.Topic}, o.EffectsTopics...) {
		if err := meta.CheckTopicName(topic); err != nil {
			return err
		}
		if meta.IsInternal(topic) {
			return fmt.Errorf("%s is one of the broker's own topics", topic)
		}
	}
	if slices.Contains(o.EffectsTopics, o.Topic) {
		return fmt.Errorf("%s cannot be both --topic and --effects-topic, as each record would be its own effect", o.Topic)
	}
	for _, name := range o.Disturb {
		if len(choose([]string{name})) == 0 {
			return fmt.Errorf("%q is not a disturbance; 'weir verify --list' shows them", name)
		}
	}
	_, ignored, err := config.Load(o.Settings)
	if err == nil && len(ignored) > 0 {
		return fmt.Errorf("--set %s has no effect in Weir", ignored[0])
	}
	return err
}

func (o *Options) checkTemplates() error {
	if o.Input != nil {
		return nil
	}
	if !strings.Contains(o.Key, "{n}") || strings.ContainsAny(o.Key, "\r\n") {
		return fmt.Errorf("--key must be one line that holds {n}, as the key is each record's id, and %q is not", o.Key)
	}
	if err := CheckID(fromTemplates(o.Key, o.Value, o.First).ID); err != nil {
		return fmt.Errorf("--key: %w; write it as in 'order-{n}', or if it must be a number add --first 100000000", err)
	}
	recordBytes := fromTemplates(o.Key, o.Value, maxFirst).Bytes()
	if recordBytes > MaxRecordBytes {
		return fmt.Errorf("--key and --value make a record of more than %d KiB", MaxRecordBytes>>10)
	}
	if int64(recordBytes)*int64(o.Records) > maxInputBytes {
		return fmt.Errorf("%d such records come to more than the limit of %d MiB; give fewer --records", o.Records, maxInputBytes>>20)
	}
	return nil
}

// checkInput refuses runs side by side that would plainly see each other's effects, as they write the
// same ids. It vouches for no command: readExisting suspects those that it lets through.
func (o *Options) checkInput() error {
	if o.Input == nil || o.Jobs == 1 {
		return nil
	}
	ownToRun := []string{"{dir}", "{bootstrap}", "{url}", "WEIR_RUN_DIR", "WEIR_BOOTSTRAP_SERVER", "WEIR_URL"}
	for _, source := range slices.Concat(o.EffectsCommands, o.EffectsFiles) {
		if !slices.ContainsFunc(ownToRun, func(mark string) bool { return strings.Contains(source, mark) }) {
			return fmt.Errorf("with --input and --jobs, one run's effects in %q would hide another's losses; keep them in {dir}, or drop --jobs", source)
		}
	}
	return nil
}

// CheckID refuses an id that a line could hold by chance, as it does a count, an amount or part of a time.
func CheckID(id string) error {
	const safeDigits = 9
	digits := 0
	for _, character := range id {
		if unicode.IsLetter(character) {
			return nil
		}
		if unicode.IsDigit(character) {
			digits++
		}
	}
	if digits < safeDigits {
		return fmt.Errorf("the id %q would also match amounts and times among the effects, as it has no letter and fewer than %d digits", id, safeDigits)
	}
	return nil
}
