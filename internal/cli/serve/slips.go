package serve

import (
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/config"
)

// guardedVariables decide who may connect, who belongs to the cluster, or where the data is.
var guardedVariables = []string{"WEIR_USER", "WEIR_USERS_FILE", "WEIR_PEERS", secretVariable, "WEIR_CLUSTER_SECRET_FILE", "WEIR_CONFIG", "WEIR_DATA_DIR"}

// refuseSlips catches a WEIR_ variable that means nothing, and looks meant to lock the broker or to keep its data.
func refuseSlips(cmd *cobra.Command) error {
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		variable, value, _ := strings.Cut(pair, "=")
		rest, isOurs := strings.CutPrefix(variable, "WEIR_")
		isFlag := cmd.Flags().Lookup(strings.ReplaceAll(strings.ToLower(rest), "_", "-")) != nil
		if !isOurs || isFlag || value == "" || variable == secretVariable {
			continue
		}
		if meant := meantVariable(variable); meant != "" {
			return command.Usagef("the environment variable %s means nothing, and a slip here could leave the broker open, or lose data; write %s, or remove it", variable, meant)
		}
	}
	return nil
}

func meantVariable(variable string) string {
	for _, meant := range guardedVariables {
		if levenshtein.ComputeDistance(variable, meant) <= 1 || variable == meant+"_FILE" {
			return meant
		}
	}
	for _, meant := range []string{"KAFKA_" + strings.TrimPrefix(variable, "WEIR_"), "KAFKA_" + variable} {
		if name, _ := config.SettingOfVariable(meant); config.IsGuardedSetting(name) {
			return meant
		}
	}
	return ""
}
