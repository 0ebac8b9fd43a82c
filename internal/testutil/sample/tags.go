package sample

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// Undeclared lists the fields, at any depth of a message, whose name in JSON is left to their name in Go, or whose
// type is not known until it is sent. It does not look into a type that encodes itself.
func Undeclared(message any) []string {
	w := walk{seen: map[reflect.Type]bool{}}
	w.visit(reflect.TypeOf(message))
	return w.undeclared
}

type walk struct {
	seen       map[reflect.Type]bool
	undeclared []string
}

func (w *walk) visit(t reflect.Type) {
	if w.seen[t] || encodesItself(t) {
		return
	}
	w.seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		w.visit(t.Elem())
	case reflect.Interface:
		w.undeclared = append(w.undeclared, fmt.Sprintf("%v is an interface", t))
	case reflect.Struct:
		for field := range t.Fields() {
			w.visitField(t, field)
		}
	}
}

func (w *walk) visitField(owner reflect.Type, field reflect.StructField) {
	tag := field.Tag.Get("json")
	isFlattened := field.Anonymous && isStruct(field.Type) // its own name does not travel
	if tag == "-" || !field.IsExported() && !isFlattened {
		return
	}
	if name, _, _ := strings.Cut(tag, ","); name == "" && !isFlattened {
		w.undeclared = append(w.undeclared, fmt.Sprintf("%s.%s.%s has no name in a json tag", owner.PkgPath(), owner.Name(), field.Name))
	}
	w.visit(field.Type)
}

func encodesItself(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}
