// Package setup gathers a broker's settings and users from a server.properties and from the environment, where it
// reads the variables and mounted files of three images: apache/kafka, confluentinc/cp-kafka and bitnami/kafka.
//
// It only translates. What the settings mean, and which of them stop a start, is decided by package config.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/weirmq/weir/internal/base/textfile"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
)

const maxFileMiB = 1

// Sources are the places where an operator describes a broker.
type Sources struct {
	// File is the path of a server.properties, or empty.
	File string
	// Environment holds NAME=VALUE pairs.
	Environment []string
	// Settings beat the other two.
	Settings map[string]string
	// HasListenFlag tells that the address to listen on is given apart from the settings.
	HasListenFlag bool
}

// Setup is what the sources describe.
type Setup struct {
	// Settings has the weakest first.
	Settings []config.Assignment
	// Users are to be stored.
	Users []cluster.User
}

// reader translates the sources step by step, and keeps the first error.
type reader struct {
	// given is the whole environment, as NAME=VALUE pairs.
	given []string
	// variables holds the environment. Each step takes out those that it understands, and the rest spell settings.
	variables map[string]string
	// root is where the images' fixed paths begin. inImage tells that this is Weir's own container image.
	root    string
	inImage bool

	// The layers of settings, from the weakest.
	defaults, file, environment, explicit []config.Assignment

	// clientUsers are Bitnami's. Whether they are stored, as users, depends on the settings.
	clientUsers []cluster.User

	users []cluster.User
	err   error
}

// Read returns the settings and users that the sources describe.
func Read(sources Sources) (Setup, error) {
	r := newReader(sources.Environment)
	isBitnami := r.looksLikeBitnami()
	bitnamiConfigDir := r.bitnamiConfigDir(isBitnami)
	r.readProperties(cmp.Or(sources.File, r.mountedProperties(bitnamiConfigDir)))
	for _, name := range slices.Sorted(maps.Keys(sources.Settings)) {
		r.explicit = append(r.explicit, config.Assignment{Name: name, Value: sources.Settings[name]})
	}

	r.readContainer()
	r.readClusterID()
	r.readSecretsDirectory()
	r.readLoginConfiguration(bitnamiConfigDir)
	r.readBitnami(bitnamiConfigDir)
	r.readSettingVariables()
	r.readOverrideFlags()
	r.resolveProviders()
	r.deriveListeners(sources.HasListenFlag)
	r.admitBitnamiUsers()
	r.refuseSlips()
	return Setup{Settings: r.settings(), Users: r.users}, r.err
}

func (r *reader) settings() []config.Assignment {
	return slices.Concat(r.defaults, r.file, r.environment, r.explicit)
}

// lookUp returns the strongest assignment of a setting so far. Its Name is empty if there is none.
func (r *reader) lookUp(name string) config.Assignment {
	for _, assignment := range slices.Backward(r.settings()) {
		if assignment.Name == name {
			return assignment
		}
	}
	return config.Assignment{}
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) readProperties(path string) {
	if path == "" {
		return
	}
	data, err := textfile.ReadFile(os.Open, path, maxFileMiB)
	if err != nil {
		r.fail("cannot read the configuration: %w", err)
		return
	}
	r.file, err = config.ParseFile(path, data)
	if err != nil {
		r.fail("%w", err)
	}
}

// readText returns the text of a file that a variable names.
func (r *reader) readText(variable, path string) string {
	data, err := textfile.ReadFile(os.Open, path, maxFileMiB)
	if err != nil {
		r.fail("cannot read the file that %s names: %w", variable, err)
		return ""
	}
	text, err := textfile.Decode(data)
	if err != nil {
		r.fail("%s, which %s names, %w", path, variable, err)
	}
	return text
}

// firstThatExists returns "" if none does. A path that may not be looked at counts, so that reading it names the cause.
func firstThatExists(paths ...string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil || errors.Is(err, os.ErrPermission) {
			return path
		}
	}
	return ""
}
