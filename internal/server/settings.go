package server

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/weirmq/weir/internal/config"
)

const maxConfigFileBytes = 1 << 20

// GatherSettings reads the three sources of broker settings, and returns them with the weakest first.
func GatherSettings(file string, environment []string, explicit map[string]string) ([]config.Assignment, error) {
	var settings []config.Assignment
	if file != "" {
		data, err := readConfigFile(file)
		if err != nil {
			return nil, fmt.Errorf("cannot read the configuration: %w", err)
		}
		if settings, err = config.ParseFile(file, data); err != nil {
			return nil, err
		}
	}
	settings = append(settings, config.ParseEnvironment(environment)...)
	for _, name := range slices.Sorted(maps.Keys(explicit)) {
		settings = append(settings, config.Assignment{Name: name, Value: explicit[name]})
	}
	return settings, nil
}

func readConfigFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxConfigFileBytes+1))
	if len(data) > maxConfigFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; check that it is the right file", path, maxConfigFileBytes>>20)
	}
	return data, err
}
