package fault

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Refusal builds the response in which every part of a request fails with code:
// it has a row for each topic, partition, group or resource that was named.
func Refusal(request kmsg.Request, code int16) kmsg.Response {
	response := request.ResponseKind()
	mirror(reflect.ValueOf(request).Elem(), reflect.ValueOf(response).Elem(), code)
	switch response := response.(type) {
	case *kmsg.FetchResponse: // its own code is for faults of the session
		if len(response.Topics) > 0 {
			response.ErrorCode = 0
		}
	case *kmsg.MetadataResponse: // its own code makes a client start afresh
		if len(response.Topics) > 0 {
			response.ErrorCode = 0
		}
	case *kmsg.ProduceResponse:
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].BaseOffset = -1
			}
		}
	}
	return response
}

// identities are the fields by which a client finds its rows. The first that a row
// has also takes a bare name or number from the request.
var identities = []string{
	"Partition", "Topic", "TopicID", "Group", "GroupID", "Key", "TransactionalID", "ResourceType", "ResourceName", "MemberID", "InstanceID",
}

// otherSources are the request's lists for those of a response that have another name.
var otherSources = map[string]string{"Topics": "TopicNames", "Coordinators": "CoordinatorKeys", "Groups": "GroupIDs", "TransactionStates": "TransactionalIDs"}

func mirror(asked, answer reflect.Value, code int16) {
	if errorCode := answer.FieldByName("ErrorCode"); errorCode.IsValid() {
		errorCode.SetInt(int64(code))
	}
	for _, name := range identities {
		to, from := answer.FieldByName(name), asked
		if asked.Kind() == reflect.Struct {
			from = asked.FieldByName(name)
		}
		if assign(to, from) && asked.Kind() != reflect.Struct {
			break
		}
	}
	if asked.Kind() != reflect.Struct {
		return
	}
	for i := range answer.NumField() {
		rows, name := answer.Field(i), answer.Type().Field(i).Name
		if rows.Kind() != reflect.Slice || rows.Type().Elem().Kind() != reflect.Struct {
			continue
		}
		for _, list := range []reflect.Value{asked.FieldByName(name), asked.FieldByName(otherSources[name])} {
			for j := 0; list.Kind() == reflect.Slice && j < list.Len(); j++ {
				row := reflect.New(rows.Type().Elem())
				row.MethodByName("Default").Call(nil)
				mirror(list.Index(j), row.Elem(), code)
				rows.Set(reflect.Append(rows, row.Elem()))
			}
		}
	}
}

// assign copies a field, of which either side may be the nullable form.
func assign(to, from reflect.Value) bool {
	from = reflect.Indirect(from)
	if !to.IsValid() || !from.IsValid() {
		return false
	}
	switch to.Type() {
	case from.Type():
		to.Set(from)
	case reflect.PointerTo(from.Type()):
		to.Set(from.Addr())
	default:
		return false
	}
	return true
}
