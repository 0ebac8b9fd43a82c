package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// conflictError refuses values that are each allowed but do not go together.
type conflictError struct {
	message string
	// names are the settings that a reader should look at.
	names []string
}

func (e *conflictError) Error() string { return e.message }

func conflictf(names []string, format string, args ...any) error {
	return &conflictError{message: fmt.Sprintf(format, args...), names: names}
}

// namesOf lists the names under which settings can be given: their own, and those that they fall back on.
func namesOf(settings ...*Definition) []string {
	var names []string
	for _, setting := range settings {
		names = append(names, setting.Name)
		for _, other := range setting.fallbacks {
			names = append(names, other.Name)
		}
	}
	return names
}

// withOrigins adds to a conflict where its settings were given. It leaves any other error as it is.
func withOrigins(err error, inForce []Assignment) error {
	conflict, ok := errors.AsType[*conflictError](err)
	if !ok {
		return err
	}
	var origins []string
	for _, a := range inForce {
		if a.Origin != "" && slices.Contains(conflict.names, a.Name) {
			origins = append(origins, a.Origin)
		}
	}
	if len(origins) == 0 {
		return err
	}
	return fmt.Errorf("%s: %w", strings.Join(origins, " and "), err)
}
