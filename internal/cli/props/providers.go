package props

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/cli/command"
)

// reference matches ${PROVIDER:KEY} and ${PROVIDER:PATH:KEY}.
var reference = regexp.MustCompile(`\$\{([^}]*?):(?:([^}]*?):)?([^}]*?)\}`)

// provider looks a reference up.
type provider func(path, key string) (string, error)

// ResolveProviders replaces references to the providers that config.providers declares. A
// reference that cannot be resolved is an error only if its property is read.
func (s *Set) ResolveProviders() {
	providers := map[string]provider{}
	for _, name := range splitList(s.Text("config.providers", "")) {
		providers[name] = s.provider("config.providers." + name)
	}
	for _, found := range s.entries {
		found.value = reference.ReplaceAllStringFunc(found.value, func(text string) string {
			parts := reference.FindStringSubmatch(text)
			lookUp := providers[parts[1]]
			if lookUp == nil {
				return text
			}
			value, err := lookUp(parts[2], parts[3])
			if err != nil {
				found.fault = fmt.Errorf("refers to %s, but %w", text, err)
			}
			return value
		})
	}
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

func (s *Set) provider(prefix string) provider {
	switch strings.TrimPrefix(strings.TrimSpace(s.Text(prefix+".class", "")), "org.apache.kafka.common.config.provider.") {
	case "EnvVarConfigProvider":
		return fromEnvironment(s.Text(prefix+".param.allowlist.pattern", ".*"))
	case "FileConfigProvider":
		return fromProperties(splitList(s.Text(prefix+".param.allowed.paths", "")))
	case "DirectoryConfigProvider":
		return fromDirectory(splitList(s.Text(prefix+".param.allowed.paths", "")))
	}
	return func(string, string) (string, error) {
		return "", fmt.Errorf("%s.class is not Kafka's EnvVarConfigProvider, FileConfigProvider or DirectoryConfigProvider, and no Java class can be loaded", prefix)
	}
}

func fromEnvironment(allowlist string) provider {
	return func(path, name string) (string, error) {
		allowed, err := regexp.MatchString("^(?:"+allowlist+")$", name)
		value, isSet := os.LookupEnv(name)
		switch {
		case err != nil:
			return "", fmt.Errorf("allowlist.pattern is no regular expression: %w", err)
		case path != "":
			return "", errors.New("a variable has no path")
		case !allowed:
			return "", errors.New("allowlist.pattern does not match that variable")
		case !isSet:
			return "", errors.New("that variable is not set")
		}
		return value, nil
	}
}

func fromProperties(allowed []string) provider {
	return func(path, key string) (string, error) {
		if err := checkAllowed(path, allowed); err != nil {
			return "", err
		}
		file, err := Load(path, nil)
		if err != nil {
			return "", err
		}
		if !file.Has(key) {
			return "", errors.New("that file has no such property")
		}
		return file.Peek(key), nil
	}
}

func fromDirectory(allowed []string) provider {
	return func(directory, name string) (string, error) {
		if name != filepath.Base(name) {
			return "", errors.New("the key must be the name of a file in that directory")
		}
		if err := checkAllowed(directory, allowed); err != nil {
			return "", err
		}
		content, err := command.ReadFile(filepath.Join(directory, name))
		return string(content), err
	}
}

func checkAllowed(path string, allowed []string) error {
	isBelow := func(root string) bool {
		relative, err := filepath.Rel(root, path)
		return err == nil && filepath.IsLocal(relative)
	}
	if len(allowed) > 0 && !slices.ContainsFunc(allowed, isBelow) {
		return errors.New("that is outside allowed.paths")
	}
	return nil
}
