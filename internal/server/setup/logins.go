package setup

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/jaas"
)

const loginSetting = "sasl.jaas.config"

// readLoginConfiguration turns the broker's sections of a JAAS file into values of sasl.jaas.config. As in Kafka, a
// listener's setting beats its section, which beats KafkaServer.
func (r *reader) readLoginConfiguration(bitnamiConfigDir string) {
	javaOptions := strings.Join([]string{r.take("JAVA_TOOL_OPTIONS"), r.take("EXTRA_ARGS"), r.take("KAFKA_OPTS")}, " ")
	path := jaas.FileIn(javaOptions)
	if path == "" && bitnamiConfigDir != "" {
		path = firstThatExists(filepath.Join(bitnamiConfigDir, "kafka_jaas.conf"), filepath.Join(r.root, bitnamiOwnConfigDir, "kafka_jaas.conf"))
	}
	if path == "" {
		return
	}
	sections, err := jaas.ParseFile(r.readText("java.security.auth.login.config in KAFKA_OPTS", path))
	if err != nil {
		r.fail("%s %w", path, err)
	}
	isKafkas := func(section string) bool {
		return strings.HasSuffix(section, "KafkaServer") || strings.HasSuffix(section, "Client")
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(sections)), isKafkas) {
		r.fail("%s has no section KafkaServer, so it gives no users; add one, or do not name the file in KAFKA_OPTS", path)
	}
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		name := loginSetting
		if listener, isOwn := strings.CutSuffix(section, ".KafkaServer"); isOwn {
			name = "listener.name." + strings.ToLower(listener) + "." + loginSetting
		} else if section != "KafkaServer" {
			continue
		}
		for _, module := range sections[section] {
			for option, value := range module.Options {
				module.Options[option] = r.expandProperties(value, javaOptions, path)
			}
		}
		r.defaults = append(r.defaults, config.Assignment{Name: name, Value: formatModules(sections[section]), Origin: path + ", section " + section})
	}
}

var propertyReference = regexp.MustCompile(`\$\{([^}]+)\}`)

// expandProperties replaces ${name} as Java does, with what -Dname= gives. Left as it is, it would be a password that anybody can read.
func (r *reader) expandProperties(value, javaOptions, path string) string {
	return propertyReference.ReplaceAllStringFunc(value, func(reference string) string {
		var found string
		for option := range strings.FieldsSeq(javaOptions) {
			if given, defines := strings.CutPrefix(option, "-D"+reference[2:len(reference)-1]+"="); defines {
				found = given
			}
		}
		if found == "" {
			r.fail("%s has a value with ${...}, and KAFKA_OPTS has no -D for that property; add it, or write the value itself", path)
		}
		return cmp.Or(found, reference)
	})
}

var quoteEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func formatModules(modules []jaas.Module) string {
	var words []string
	for _, module := range modules {
		words = append(words, module.Class, "required")
		for _, name := range slices.Sorted(maps.Keys(module.Options)) {
			words = append(words, `"`+quoteEscapes.Replace(name)+`"="`+quoteEscapes.Replace(module.Options[name])+`"`)
		}
		words = append(words, ";")
	}
	return strings.Join(words, " ")
}
