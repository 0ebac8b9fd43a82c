// Package configprovider resolves references such as ${env:PASSWORD} in the settings of a broker or a client, as the
// three providers that come with Kafka do.
package configprovider

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/base/textfile"
)

// Setting lists the providers by name. Each has settings of its own below that: config.providers.NAME.class.
const Setting = "config.providers"

// reference matches ${PROVIDER:KEY} and ${PROVIDER:PATH:KEY}.
var reference = regexp.MustCompile(`\$\{([^}]*?):(?:([^}]*?):)?([^}]*?)\}`)

// Sources are what the providers read.
type Sources struct {
	Setting  func(name, fallback string) string
	Variable func(name string) (value string, isSet bool)
	File     func(path string) ([]byte, error)
}

// Providers has each declared provider by its name.
type Providers map[string]provider

// provider looks a reference up.
type provider func(path, key string) (string, error)

// Declared returns the providers that the settings declare.
func Declared(sources Sources) Providers {
	providers := Providers{}
	for _, name := range splitList(sources.Setting(Setting, "")) {
		providers[name] = sources.provider(Setting + "." + name)
	}
	return providers
}

// Resolve replaces the references in a value. As in Kafka, one to a provider that is not declared stays as it is.
func (p Providers) Resolve(value string) (resolved string, fault error) {
	resolved = reference.ReplaceAllStringFunc(value, func(text string) string {
		parts := reference.FindStringSubmatch(text)
		lookUp := p[parts[1]]
		if lookUp == nil {
			return text
		}
		found, err := lookUp(parts[2], parts[3])
		if err != nil {
			fault = cmp.Or(fault, fmt.Errorf("refers to %s, but %w", text, err))
		}
		return found
	})
	return resolved, fault
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

func (s Sources) provider(prefix string) provider {
	switch strings.TrimPrefix(strings.TrimSpace(s.Setting(prefix+".class", "")), "org.apache.kafka.common.config.provider.") {
	case "EnvVarConfigProvider":
		return s.fromEnvironment(s.Setting(prefix+".param.allowlist.pattern", ".*"))
	case "FileConfigProvider":
		return s.fromProperties(splitList(s.Setting(prefix+".param.allowed.paths", "")))
	case "DirectoryConfigProvider":
		return s.fromDirectory(splitList(s.Setting(prefix+".param.allowed.paths", "")))
	}
	return func(string, string) (string, error) {
		return "", fmt.Errorf("%s.class is not Kafka's EnvVarConfigProvider, FileConfigProvider or DirectoryConfigProvider, and no Java class can be loaded", prefix)
	}
}

func (s Sources) fromEnvironment(allowlist string) provider {
	return func(path, name string) (string, error) {
		allowed, err := regexp.MatchString("^(?:"+allowlist+")$", name)
		value, isSet := s.Variable(name)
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

func (s Sources) fromProperties(allowed []string) provider {
	return func(path, key string) (string, error) {
		if err := checkAllowed(path, allowed); err != nil {
			return "", err
		}
		data, err := s.File(path)
		if err != nil {
			return "", err
		}
		text, err := textfile.Decode(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		properties, err := textfile.ParseProperties(text)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		for _, property := range properties {
			if property.Key == key {
				return property.Value, nil
			}
		}
		return "", errors.New("that file has no such property")
	}
}

func (s Sources) fromDirectory(allowed []string) provider {
	return func(directory, name string) (string, error) {
		if name != filepath.Base(name) {
			return "", errors.New("the key must be the name of a file in that directory")
		}
		if err := checkAllowed(directory, allowed); err != nil {
			return "", err
		}
		content, err := s.File(filepath.Join(directory, name))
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
