package command

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// OlderNames makes each of older another spelling of the flag name, and says so in its help.
func OlderNames(flags *pflag.FlagSet, name string, older ...string) {
	flag := flags.Lookup(name)
	flag.Usage += " (also --" + strings.Join(older, ", --") + ")"
	annotate(flag, olderNames, older)
	previous := flags.GetNormalizeFunc()
	flags.SetNormalizeFunc(func(flags *pflag.FlagSet, typed string) pflag.NormalizedName {
		if slices.Contains(older, typed) {
			return pflag.NormalizedName(name)
		}
		return previous(flags, typed)
	})
}

// The annotations of flags.
const (
	olderNames    = "older-names"
	optionalValue = "optional-value"
)

func annotate(flag *pflag.Flag, key string, values []string) {
	if flag.Annotations == nil {
		flag.Annotations = map[string][]string{}
	}
	flag.Annotations[key] = values
}

// OptionalValue lets a string flag stand alone, when it takes the value alone, or be followed by a value.
// It is for Kafka's tools, whose command lines pass through Translate.
func OptionalValue(flags *pflag.FlagSet, name, alone string) {
	flag := flags.Lookup(name)
	flag.NoOptDefVal = alone
	annotate(flag, optionalValue, nil)
}
