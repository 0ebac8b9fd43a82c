package wire

import (
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// errorPlan says where a type of structure has error codes, so that finding them
// looks at no other field.
type errorPlan struct {
	of     reflect.Type
	codes  []int
	nested []nestedPlan
}

// nestedPlan is a field that is a structure, or a list of them.
type nestedPlan struct {
	field int
	*errorPlan
}

// errorPlans has the plan of the type that was last seen under each key.
var errorPlans [kmsg.MaxKey + 1]atomic.Pointer[errorPlan]

// EachError visits every error code of a response, at any depth, that is not 0.
func EachError(response kmsg.Response, visit func(code int16)) {
	value := reflect.ValueOf(response).Elem()
	plan := errorPlans[response.Key()].Load()
	if plan == nil || plan.of != value.Type() {
		plan = planErrors(value.Type())
		errorPlans[response.Key()].Store(plan)
	}
	plan.each(value, visit)
}

func planErrors(of reflect.Type) *errorPlan {
	plan := &errorPlan{of: of}
	for i := range of.NumField() {
		field := of.Field(i)
		inner := field.Type
		if inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if field.Type.Kind() == reflect.Int16 && strings.HasSuffix(field.Name, "ErrorCode") {
			plan.codes = append(plan.codes, i)
		} else if inner.Kind() == reflect.Struct {
			if nested := planErrors(inner); len(nested.codes)+len(nested.nested) > 0 {
				plan.nested = append(plan.nested, nestedPlan{i, nested})
			}
		}
	}
	return plan
}

func (p *errorPlan) each(value reflect.Value, visit func(int16)) {
	if value.Kind() == reflect.Slice {
		for i := range value.Len() {
			p.each(value.Index(i), visit)
		}
		return
	}
	for _, field := range p.codes {
		if code := value.Field(field).Int(); code != 0 {
			visit(int16(code))
		}
	}
	for _, nested := range p.nested {
		nested.each(value.Field(nested.field), visit)
	}
}
