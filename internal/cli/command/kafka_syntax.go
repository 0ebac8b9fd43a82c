package command

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Translation is a command line of one of Kafka's tools, as pflag must be given it.
type Translation struct {
	Arguments []string
	// Stray are the words that belong to no flag, which Kafka's tool would have ignored.
	Stray []string
}

// Translate reads the arguments that follow a tool's name as Kafka's parsers do.
//
// Tools without subcommands use jopt-simple, which takes one dash for two, and ignores stray
// words. Those with subcommands use argparse4j, which takes any unambiguous beginning of a flag
// or subcommand. Both read 010 as ten. What neither would take is left for pflag to refuse.
func Translate(tool *cobra.Command, arguments []string) Translation {
	t := translator{cmd: tool, rest: arguments, abbreviates: tool.HasSubCommands()}
	for len(t.rest) > 0 {
		switch word := t.take(); {
		case word == "--":
			t.takeRest()
		case isFlag(word):
			t.flag(word)
		default:
			t.word(word)
		}
	}
	return t.Translation
}

type translator struct {
	Translation
	cmd         *cobra.Command
	rest        []string
	abbreviates bool
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

func (t *translator) take() string {
	word := t.rest[0]
	t.rest = t.rest[1:]
	return word
}

func (t *translator) ignoresWords(words ...string) bool {
	return !t.abbreviates && t.cmd.ValidateArgs(words) != nil
}

func (t *translator) takeRest() {
	if t.ignoresWords(t.rest...) {
		t.Stray = append(t.Stray, t.rest...)
	} else {
		t.Arguments = slices.Concat(t.Arguments, []string{"--"}, t.rest)
	}
	t.rest = nil
}

func (t *translator) word(word string) {
	if t.ignoresWords(word) {
		t.Stray = append(t.Stray, word)
		return
	}
	var matches []*cobra.Command
	for _, sub := range t.cmd.Commands() {
		if sub.Name() == word || sub.HasAlias(word) {
			matches = []*cobra.Command{sub}
			break
		}
		if word != "" && strings.HasPrefix(sub.Name(), word) {
			matches = append(matches, sub)
		}
	}
	if len(matches) == 1 {
		t.cmd = matches[0]
		word = t.cmd.Name()
	}
	t.Arguments = append(t.Arguments, word)
}

var leadingZeros = regexp.MustCompile(`^([-+]?)0+(\d)`)

func (t *translator) flag(word string) {
	typed, value, hasValue := strings.Cut(word, "=")
	flag := t.find(typed)
	if flag == nil {
		t.Arguments = append(t.Arguments, word)
		return
	}
	_, optional := flag.Annotations[optionalValue]
	if !hasValue && len(t.rest) > 0 && (flag.NoOptDefVal == "" || optional && !isFlag(t.rest[0])) {
		value, hasValue = t.take(), true
	}
	if !hasValue {
		t.Arguments = append(t.Arguments, "--"+flag.Name)
		return
	}
	if strings.HasPrefix(flag.Value.Type(), "int") {
		numbers := strings.Split(value, ",")
		for i, number := range numbers {
			numbers[i] = leadingZeros.ReplaceAllString(strings.TrimSpace(number), "$1$2")
		}
		value = strings.Join(numbers, ",")
	}
	t.Arguments = append(t.Arguments, "--"+flag.Name+"="+value)
}

// ownFlags are those that Kafka's argparse4j tools lack, and which so must not make an abbreviation ambiguous.
var ownFlags = []string{"command-property", "json"}

// find returns the flag that a word with its dashes stands for, or nil.
func (t *translator) find(typed string) *pflag.Flag {
	t.cmd.InitDefaultHelpFlag()
	t.cmd.InitDefaultVersionFlag() // either also gives the command its parents' flags
	flags := t.cmd.Flags()
	name, isLong := strings.CutPrefix(typed[1:], "-")
	if !isLong && len(name) == 1 {
		return flags.ShorthandLookup(name)
	}
	if exact := flags.Lookup(name); exact != nil || !t.abbreviates || !isLong {
		return exact
	}
	var matches []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		spellings := append([]string{flag.Name}, flag.Annotations[olderNames]...)
		if !slices.Contains(ownFlags, flag.Name) && slices.ContainsFunc(spellings, func(full string) bool { return strings.HasPrefix(full, name) }) {
			matches = append(matches, flag)
		}
	})
	if len(matches) > 1 { // a subcommand's own flags come first
		matches = slices.DeleteFunc(matches, func(flag *pflag.Flag) bool { return t.cmd.InheritedFlags().Lookup(flag.Name) != nil })
	}
	if len(matches) != 1 {
		return nil
	}
	return matches[0]
}
