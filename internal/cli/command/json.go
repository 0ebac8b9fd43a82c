package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// ParseJSON reads the text of a user's file into value. It words an error by line, and without Go's type names.
func ParseJSON(text string, value any) error {
	err := json.Unmarshal([]byte(text), value)
	lineAt := func(offset int64) int { return 1 + strings.Count(text[:min(int(offset), len(text))], "\n") }
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("it holds a JSON %s, not an object", mismatch.Value)
		}
		return fmt.Errorf("line %d: %s must be %s, not a JSON %s", lineAt(mismatch.Offset), mismatch.Field, inWords(mismatch.Type), mismatch.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: not valid JSON: %w", lineAt(syntax.Offset), err)
	}
	return err
}

func inWords(wanted reflect.Type) string {
	switch zero := reflect.Zero(wanted); {
	case zero.CanInt():
		return fmt.Sprintf("a whole number of %d bits", wanted.Bits())
	case wanted.Kind() == reflect.String:
		return "text in quotes"
	case wanted.Kind() == reflect.Slice:
		return "a list"
	case wanted.Kind() == reflect.Struct:
		return "an object"
	}
	return "of another type"
}
