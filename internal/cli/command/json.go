package command

import (
	"encoding/json"
	"errors"
	"fmt"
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
		return fmt.Errorf("line %d: %s cannot be the %s that is there", lineAt(mismatch.Offset), mismatch.Field, mismatch.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: not valid JSON: %w", lineAt(syntax.Offset), err)
	}
	return err
}
