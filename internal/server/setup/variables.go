package setup

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/weirmq/weir/internal/config"
)

// imageRootVariable is set by Weir's container image, to "/".
const imageRootVariable = "WEIR_IMAGE_ROOT"

// guardedVariables spell no setting, and decide who may connect or who belongs to the cluster.
var guardedVariables = []string{
	"KAFKA_SSL_KEYSTORE_FILENAME", "KAFKA_SSL_KEYSTORE_CREDENTIALS", "KAFKA_SSL_KEY_CREDENTIALS",
	"KAFKA_SSL_TRUSTSTORE_FILENAME", "KAFKA_SSL_TRUSTSTORE_CREDENTIALS",
	"KAFKA_CLIENT_USERS", "KAFKA_CLIENT_PASSWORDS", "KAFKA_TLS_CLIENT_AUTH", "KAFKA_INITIAL_CONTROLLERS",
}

func newReader(environment []string) *reader {
	r := &reader{given: environment, variables: map[string]string{}}
	for _, pair := range environment {
		name, value, _ := strings.Cut(pair, "=")
		r.variables[name] = value
	}
	root := r.variables[imageRootVariable]
	r.inImage = root != ""
	r.root = cmp.Or(root, "/")
	return r
}

// take removes a variable and returns its value, or else the text of the file that VARIABLE_FILE names.
func (r *reader) take(variable string) string {
	value, path := r.variables[variable], r.variables[variable+"_FILE"]
	delete(r.variables, variable)
	delete(r.variables, variable+"_FILE")
	if path != "" {
		return strings.TrimRight(r.readText(variable+"_FILE", path), "\n")
	}
	return value
}

// set gives a setting a value that came from a variable, unless the value is empty.
func (r *reader) set(name, value, variable string) {
	if value != "" {
		r.environment = append(r.environment, config.FromVariable(variable, name, value))
	}
}

func (r *reader) readClusterID() {
	for _, variable := range []string{"CLUSTER_ID", "KAFKA_KRAFT_CLUSTER_ID"} {
		r.set(config.ClusterID.Name(), r.take(variable), variable)
	}
}

// readSettingVariables reads the variables that spell a setting. As in the images, the translated ones beat those
// that begin with KAFKA_, and those that begin with KAFKA_CFG_ beat all.
func (r *reader) readSettingVariables() {
	var common, bitnami []string
	for _, variable := range slices.Sorted(maps.Keys(r.variables)) {
		stem, namesFile := strings.CutSuffix(variable, "_FILE")
		if name, _ := config.SettingOfVariable(stem); namesFile && config.IsSetting(name) {
			r.variables[stem] = r.take(stem)
		}
	}
	for variable, value := range r.variables {
		name, isBitnami := config.SettingOfVariable(variable)
		switch {
		case value == "" && (name == "listeners" || name == "advertised.listeners"): // the images take these for unset
		case isBitnami:
			bitnami = append(bitnami, variable+"="+value)
		default:
			common = append(common, variable+"="+value)
		}
	}
	r.environment = slices.Concat(config.ParseEnvironment(common), r.environment, config.ParseEnvironment(bitnami))
}

// refuseSlips runs last, when only the variables that nothing has understood are left.
func (r *reader) refuseSlips() {
	for _, variable := range slices.Sorted(maps.Keys(r.variables)) {
		if name, _ := config.SettingOfVariable(variable); name == "" || config.IsSetting(name) || r.variables[variable] == "" {
			continue
		}
		if meant := meantVariable(variable); meant != "" {
			r.fail("the environment variable %s means nothing, and a slip here could leave the broker open; write %s, or remove it", variable, meant)
		}
	}
}

// slipForPrefix matches what people type for KAFKA_CFG_.
var slipForPrefix = regexp.MustCompile(`^KAFKA_(CGF|FCG|CF|CG|CNF|CFIG|CONF|CONFIG)_`)

// meantVariable returns the guarded variable that an unknown one was probably meant to be, or "".
func meantVariable(variable string) string {
	const mostEdits = 2
	for _, meant := range guardedVariables {
		if levenshtein.ComputeDistance(strings.Replace(variable, "_CFG_", "_", 1), meant) <= mostEdits {
			return meant
		}
	}
	meant := slipForPrefix.ReplaceAllString(variable, "KAFKA_CFG_")
	if name, _ := config.SettingOfVariable(meant); config.IsGuardedSetting(name) {
		return meant
	}
	return ""
}
