// Package sample makes a value of any message type with every field set, so that a test can
// record how the type travels, and fail when that changes. It also finds the fields
// that a rename would change.
package sample

import (
	"errors"
	"reflect"
	"time"
)

// Fill sets all that JSON would show of what message points to. Each number, text and flag gets
// a fixed value that is not zero, and each list and map one element.
func Fill(message any) { fill(reflect.ValueOf(message).Elem()) }

func fill(v reflect.Value) {
	switch target := v.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Date(2026, time.January, 2, 3, 4, 5, 0, time.UTC)
		return
	case *error:
		*target = errors.New("failure")
		return
	}
	switch {
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	case v.CanFloat():
		v.SetFloat(1)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString("text")
	default:
		fillParts(v)
	}
}

func fillParts(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(filled(v.Type().Elem()).Addr())
	case reflect.Slice:
		v.Set(reflect.Append(v, filled(v.Type().Elem())))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(filled(v.Type().Key()), filled(v.Type().Elem()))
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				fill(field)
			} else if v.Type().Field(i).Anonymous {
				fillParts(field) // JSON shows the fields of an embedded type, exported or not
			}
		}
	}
}

func filled(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	fill(v)
	return v
}
