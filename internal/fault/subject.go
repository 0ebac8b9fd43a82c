package fault

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// subjects is the topics and groups that a request names.
type subjects struct {
	topics   []string
	topicIDs [][16]byte
	groups   []string
}

// subjectsOf goes by the names of fields, which kmsg keeps alike across APIs, so
// that a new API needs no line here.
func subjectsOf(request kmsg.Request) subjects {
	var s subjects
	switch request := request.(type) {
	case *kmsg.FindCoordinatorRequest:
		if request.CoordinatorType == 0 {
			s.groups = append([]string{request.CoordinatorKey}, request.CoordinatorKeys...)
		}
	default:
		s.collect("", reflect.ValueOf(request))
	}
	return s
}

func (s *subjects) collect(field string, value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		s.collect(field, value.Elem())
	case reflect.Struct:
		if kind := value.FieldByName("ResourceType"); kind.IsValid() && kind.Type() == reflect.TypeFor[kmsg.ConfigResourceType]() {
			field = map[int64]string{int64(kmsg.ConfigResourceTypeTopic): "Topic", int64(kmsg.ConfigResourceTypeGroupConfig): "Group"}[kind.Int()]
			s.collect(field, value.FieldByName("ResourceName"))
		}
		for i := range value.NumField() {
			if f := value.Type().Field(i); f.IsExported() {
				s.collect(f.Name, value.Field(i))
			}
		}
	case reflect.Slice:
		if element := value.Type().Elem().Kind(); element == reflect.Struct || element == reflect.String {
			for i := range value.Len() {
				s.collect(field, value.Index(i))
			}
		}
	case reflect.Array:
		if id, ok := value.Interface().([16]byte); ok && field == "TopicID" {
			s.topicIDs = append(s.topicIDs, id)
		}
	case reflect.String:
		switch field {
		case "Topic", "Topics", "TopicNames", "SubscribedTopicNames":
			s.topics = append(s.topics, value.String())
		case "Group", "Groups", "GroupID", "GroupIDs":
			s.groups = append(s.groups, value.String())
		}
	default:
	}
}
