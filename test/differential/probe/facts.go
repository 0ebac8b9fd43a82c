package probe

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func eachStruct(value reflect.Value, visit func(reflect.Value)) {
	switch value = reflect.Indirect(value); {
	case value.Kind() == reflect.Struct && value.Type() != reflect.TypeFor[kmsg.Tags]():
		visit(value)
		for _, field := range value.Fields() {
			eachStruct(field, visit)
		}
	case isRows(value):
		for _, row := range value.Seq2() {
			eachStruct(row, visit)
		}
	}
}

func isRows(value reflect.Value) bool {
	return value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct
}

const (
	null      = "null"
	emptyList = "[]"
)

// orderedLists are those whose order means something. The rows of any other list
// are matched by their identities, as Kafka's order is that of its hash tables.
var orderedLists = []string{"ConfigSynonyms", "AcquiredRecords", "ErrorRecords", "AcknowledgementBatches", "AcknowledgeTypes", "Protocols"}

// identities are the sets of fields that name a row. The first that a row has,
// and has filled in, is used.
var identities = [][]string{
	{"ResourceType", "ResourceName"}, {"Type", "Name"}, {"Topic"}, {"TopicID"}, {"Partition"}, {"Group"}, {"GroupID"},
	{"TransactionalID"}, {"MemberID"}, {"Name"}, {"Key"}, {"ApiKey"}, {"NodeID"}, {"ProducerID", "FirstOffset"}, {"ProducerID"},
	{"User"}, {"Mechanism"},
}

func (n *normaliser) facts(message any) []Fact {
	return n.flatten("", "", reflect.ValueOf(message))
}

func (n *normaliser) flatten(path, name string, value reflect.Value) []Fact {
	if kind := value.Kind(); (kind == reflect.Pointer || kind == reflect.Slice) && value.IsNil() {
		return []Fact{{path, null}}
	}
	value = reflect.Indirect(value)
	switch {
	case value.Kind() == reflect.Struct:
		return n.flattenStruct(path, value)
	case value.Kind() != reflect.Slice:
		return []Fact{{path, n.scalar(name, value)}}
	case value.Len() == 0:
		return []Fact{{path, emptyList}}
	case isRows(value):
		return n.flattenRows(path, name, value)
	case name == "RecordBatches" || name == "Records":
		return n.batchFacts(path, value.Bytes())
	case value.Type().Elem().Kind() == reflect.Uint8:
		return []Fact{{path, n.bytes(value.Bytes())}}
	}
	var elements []string
	for _, element := range value.Seq2() {
		elements = append(elements, n.scalar(name, element))
	}
	if !slices.Contains(orderedLists, name) {
		slices.Sort(elements)
	}
	return []Fact{{path, "[" + strings.Join(elements, " ") + "]"}}
}

func (n *normaliser) flattenStruct(path string, row reflect.Value) (facts []Fact) {
	if path != "" {
		path += "."
	}
	for field, value := range row.Fields() {
		tags, isTags := value.Interface().(kmsg.Tags)
		switch {
		case isTags && tags.Len() > 0:
			facts = append(facts, Fact{path + field.Name, strconv.Itoa(tags.Len())})
		case strings.HasSuffix(field.Name, "ErrorMessage") && explainsNoError(row, field.Name):
			facts = append(facts, Fact{path + field.Name, "<text beside no error>"})
		case !isTags && field.Name != "Version":
			facts = append(facts, n.flatten(path+field.Name, field.Name, value)...)
		}
	}
	return facts
}

func explainsNoError(row reflect.Value, messageField string) bool {
	message := row.FieldByName(messageField).Elem()
	code := row.FieldByName(strings.TrimSuffix(messageField, "Message") + "Code")
	return message.IsValid() && !message.IsZero() && code.IsValid() && code.IsZero()
}

func (n *normaliser) flattenRows(path, name string, list reflect.Value) (facts []Fact) {
	type row struct {
		identity string
		facts    []Fact
	}
	list = mergeTopics(list)
	rows := make([]row, list.Len())
	for i := range rows {
		rows[i] = row{strconv.Itoa(i), n.flattenStruct("", list.Index(i))}
	}
	if !slices.Contains(orderedLists, name) {
		for i := range rows {
			rows[i].identity = identify(rows[i].facts)
		}
		slices.SortFunc(rows, func(a, b row) int {
			if a.identity != b.identity {
				return cmp.Compare(a.identity, b.identity)
			}
			return cmp.Compare(fmt.Sprint(a.facts), fmt.Sprint(b.facts))
		})
	}
	repeats := map[string]int{}
	for _, row := range rows {
		label := row.identity
		if repeats[row.identity]++; repeats[row.identity] > 1 {
			label += "#" + strconv.Itoa(repeats[row.identity])
		}
		for _, fact := range row.facts {
			facts = append(facts, Fact{path + "[" + label + "]." + fact.Path, fact.Value})
		}
	}
	return facts
}

// mergeTopics joins rows that only group the partitions of one topic. A broker may
// give a topic one row, or one for each run of its partitions in the request.
func mergeTopics(list reflect.Value) reflect.Value {
	rowType := list.Type().Elem()
	_, hasTopic := rowType.FieldByName("Topic")
	_, hasPartitions := rowType.FieldByName("Partitions")
	if _, hasError := rowType.FieldByName("ErrorCode"); hasError || !hasTopic || !hasPartitions {
		return list
	}
	merged, indexes := reflect.Zero(list.Type()), map[string]int{}
	for _, row := range list.Seq2() {
		topic := fmt.Sprint(row.FieldByName("Topic"), row.FieldByName("TopicID"))
		index, seen := indexes[topic]
		if !seen {
			indexes[topic], merged = merged.Len(), reflect.Append(merged, row)
			continue
		}
		partitions := merged.Index(index).FieldByName("Partitions")
		clipped := partitions.Slice3(0, partitions.Len(), partitions.Len())
		partitions.Set(reflect.AppendSlice(clipped, row.FieldByName("Partitions")))
	}
	return merged
}

func identify(row []Fact) string {
	for _, fields := range identities {
		var values []string
		for _, fact := range row {
			if slices.Contains(fields, fact.Path) && fact.Value != null && fact.Value != `""` && fact.Value != zeroID {
				values = append(values, strings.Trim(fact.Value, `"`))
			}
		}
		if len(values) == len(fields) {
			return strings.Join(values, " ")
		}
	}
	return ""
}

// summary shows a request on one line, for reports.
func (n *normaliser) summary(request kmsg.Request) string {
	var line strings.Builder
	previousRow := ""
	for _, fact := range n.facts(request) {
		if fact.Value == null {
			continue
		}
		cut := strings.LastIndex(fact.Path, ".") + 1
		if row := fact.Path[:cut]; row != previousRow {
			previousRow = row
			line.WriteString(" | " + row)
		}
		line.WriteString(" " + fact.Path[cut:] + "=" + fact.Value)
	}
	return cmp.Or(strings.TrimSpace(line.String()), "(all null)")
}
