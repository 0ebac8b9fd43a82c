package probe

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Fact is one normalised value in a reply.
type Fact struct{ Path, Value string }

// Filter says which facts of a reply are compared.
type Filter func(Fact) bool

// Ignoring leaves out the facts whose path matches a regular expression. It is
// for what Kafka itself does not answer the same way twice.
func Ignoring(pattern string) Filter {
	expression := regexp.MustCompile(pattern)
	return func(fact Fact) bool { return !expression.MatchString(fact.Path) }
}

// Only keeps the facts whose path matches a regular expression.
func Only(pattern string) Filter {
	ignoring := Ignoring(pattern)
	return func(fact Fact) bool { return !ignoring(fact) }
}

// OwnRows leaves the rows of other plays out of a listing of the whole broker.
func OwnRows(fact Fact) bool {
	return strings.Contains(fact.Path, namespaceMark) || !strings.Contains(fact.Path, "[") && fact.Value != emptyList
}

// Errors returns every error code in a reply other than zero.
func Errors(response kmsg.Response) []*kerr.Error {
	var found []*kerr.Error
	eachStruct(reflect.ValueOf(response), func(row reflect.Value) {
		for field, value := range row.Fields() {
			if strings.HasSuffix(field.Name, "ErrorCode") && value.Int() != 0 {
				found = append(found, kerr.TypedErrorForCode(int16(value.Int())))
			}
		}
	})
	return found
}

// Holds reports whether a reply has that error anywhere, or none when it is nil.
func Holds(response kmsg.Response, want *kerr.Error) bool {
	if want == nil {
		return len(Errors(response)) == 0
	}
	return slices.Contains(Errors(response), want)
}

// dropUnusableAborts removes aborted transactions that begin past anything that a
// read_committed Fetch can return. Kafka lists some, by where its index has entries.
func dropUnusableAborts(response kmsg.Response) {
	eachStruct(reflect.ValueOf(response), func(row reflect.Value) {
		if fetched, ok := row.Addr().Interface().(*kmsg.FetchResponseTopicPartition); ok {
			fetched.AbortedTransactions = slices.DeleteFunc(fetched.AbortedTransactions, func(aborted kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
				return aborted.FirstOffset >= fetched.LastStableOffset
			})
		}
	})
}
