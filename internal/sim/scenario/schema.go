package scenario

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"
)

type object = map[string]any

// Schema returns the format's JSON Schema, for editors.
func Schema() ([]byte, error) {
	root := schemaOf(reflect.TypeFor[Scenario]())
	root["$schema"], root["title"] = "https://json-schema.org/draft/2020-12/schema", "Weir scenario"
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

func anyScalar() object { return object{"type": []string{"string", "number", "boolean"}} }

func schemaOf(t reflect.Type) object {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return object{"type": []string{"string", "integer"}, "maximum": 0, "minimum": 0, "pattern": `^(0|([0-9.]+ ?(ms|s|m|h))+)$`}
	case t == reflect.TypeFor[Expectation]():
		keys := slices.Concat([]string{"group", "actor", "topic"}, Facts("group"), Facts("actor"), Facts("topic"))
		return object{"type": "object", "minProperties": 2, "propertyNames": object{"enum": keys}, "additionalProperties": anyScalar()}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem())
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": schemaOf(t.Elem())}
	case t.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": anyScalar()}
	case t.Kind() == reflect.Int:
		return object{"type": "integer", "minimum": 0}
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case t.Kind() == reflect.String:
		return anyScalar()
	}
	properties, required := object{}, []string{}
	for _, f := range fieldsOf(t) {
		schema := schemaOf(f.holds)
		if len(f.choices) > 0 {
			schema = object{"enum": f.choices}
		}
		if f.settings == "client" {
			all := slices.Concat(propertyNames(Pipeline), propertyNames(ShareConsumer))
			schema["propertyNames"] = object{"enum": slices.Compact(slices.Sorted(slices.Values(all)))}
		}
		limits := map[string]int{"topics": MaxTopics, "groups": MaxActors, "actors": MaxActors, "timeline": MaxActions, "steps": MaxSteps}
		if most, limited := limits[f.name]; limited {
			schema["maxItems"] = most
		}
		schema["description"], properties[f.name] = f.doc, schema
		if f.required {
			required = append(required, f.name)
		}
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}
