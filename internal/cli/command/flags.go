package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// OlderNames makes each of older another spelling of the flag name, and says so in its help.
func OlderNames(flags *pflag.FlagSet, name string, older ...string) {
	flags.Lookup(name).Usage += " (also --" + strings.Join(older, ", --") + ")"
	previous := flags.GetNormalizeFunc()
	flags.SetNormalizeFunc(func(flags *pflag.FlagSet, typed string) pflag.NormalizedName {
		if slices.Contains(older, typed) {
			return pflag.NormalizedName(name)
		}
		return previous(flags, typed)
	})
}

const optionalValue = "optional-value"

// OptionalValue lets a string flag stand alone, when it takes the value alone, or be followed by a value.
func OptionalValue(flags *pflag.FlagSet, name, alone string) {
	flag := flags.Lookup(name)
	flag.NoOptDefVal = alone
	flag.Annotations = map[string][]string{optionalValue: nil}
}

// JoinOptionalValues rewrites "--state Stable" as "--state=Stable" for the flags given to OptionalValue. Kafka's tools
// take both forms, and pflag only the second.
func JoinOptionalValues(root *cobra.Command, arguments []string) []string {
	cmd, _, err := root.Find(arguments)
	if err != nil {
		return arguments
	}
	joined := make([]string, 0, len(arguments))
	for i, argument := range arguments {
		if i > 0 && !strings.HasPrefix(argument, "-") && takesOptionalValue(cmd, arguments[i-1]) {
			joined[len(joined)-1] += "=" + argument
		} else {
			joined = append(joined, argument)
		}
	}
	return joined
}

func takesOptionalValue(cmd *cobra.Command, argument string) bool {
	name, isFlag := strings.CutPrefix(argument, "--")
	flag := cmd.Flags().Lookup(name)
	if !isFlag || flag == nil {
		return false
	}
	_, optional := flag.Annotations[optionalValue]
	return optional
}
