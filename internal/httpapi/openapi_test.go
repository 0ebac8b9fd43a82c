package httpapi_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/weirtest"
)

type object = map[string]any

// operation is one method of one path in openapi.yaml.
type operation struct {
	inPath, inQuery          []string
	request, answer, refusal *jsonschema.Schema
}

type contract struct {
	document   object
	operations map[string]operation // by a pattern of routes
	routes     *http.ServeMux
}

var loadSpec = sync.OnceValue(func() contract {
	text, err := yaml.YAMLToJSON(httpapi.Spec)
	if err != nil {
		panic(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		panic(err)
	}
	forbidUnknownFields(document)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("urn:spec", document); err != nil {
		panic(err)
	}
	c := contract{document: document.(object), operations: map[string]operation{}, routes: http.NewServeMux()}
	bodyAt := func(pointer string) *jsonschema.Schema {
		return compiler.MustCompile("urn:spec#" + pointer + "/content/application~1json/schema")
	}
	for path, item := range c.at("#/paths") {
		for method := range item.(object) {
			if method == "description" {
				continue
			}
			described, pointer := item.(object)[method].(object), "/paths/"+strings.ReplaceAll(path, "/", "~1")+"/"+method
			o := operation{answer: bodyAt(pointer + "/responses/200"), refusal: bodyAt(described["responses"].(object)["default"].(object)["$ref"].(string)[1:])}
			if described["requestBody"] != nil {
				o.request = bodyAt(pointer + "/requestBody")
			}
			o.inPath, o.inQuery = c.parameters(described, "path"), c.parameters(described, "query")
			pattern := strings.ToUpper(method) + " /api/v1" + path
			c.operations[pattern] = o
			c.routes.Handle(pattern, http.NotFoundHandler())
		}
	}
	return c
})

// forbidUnknownFields makes a field that the file lacks fail a test. The file itself lets answers gain fields.
func forbidUnknownFields(node any) {
	switch node := node.(type) {
	case object:
		for _, child := range node {
			forbidUnknownFields(child)
		}
		if node["properties"] != nil {
			node["additionalProperties"] = false
		}
	case []any:
		for _, child := range node {
			forbidUnknownFields(child)
		}
	}
}

func (c contract) at(reference string) object {
	node := c.document
	for _, name := range strings.Split(reference, "/")[1:] {
		node = node[name].(object)
	}
	return node
}

func (c contract) parameters(described object, in string) (names []string) {
	list, _ := described["parameters"].([]any)
	for _, item := range list {
		parameter := item.(object)
		if reference, ok := parameter["$ref"].(string); ok {
			parameter = c.at(reference)
		}
		if parameter["in"] == in {
			names = append(names, parameter["name"].(string))
		}
	}
	return names
}

func holdAgainstSpec(t testing.TB, request *http.Request, body string, status int, answer []byte) {
	t.Helper()
	_, pattern := loadSpec().routes.Handler(request)
	o, ok := loadSpec().operations[pattern]
	if !ok {
		t.Fatalf("openapi.yaml has no %s %s", request.Method, request.URL.Path)
	}
	validate := func(schema *jsonschema.Schema, text []byte) {
		t.Helper()
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err == nil {
			err = schema.Validate(value)
		}
		if err != nil {
			t.Errorf("%s: %.500s is not as openapi.yaml says: %v", pattern, text, err)
		}
	}
	if status != http.StatusOK {
		validate(o.refusal, answer)
		return
	}
	if validate(o.answer, answer); body != "" {
		validate(o.request, []byte(body))
	}
}

func TestTheSpecHasExactlyTheRoutesAndTheirParameters(t *testing.T) {
	s, b := newSite(t, weirtest.WithTopic("0", 1))
	b.Seed("0", "a")
	s.check(s.connect(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("0")).PollFetches(t.Context()).Err())
	operations := loadSpec().operations
	s.want("the routes", slices.Sorted(maps.Keys(operations)), slices.Sorted(slices.Values(httpapi.Operations())))

	// Each needs a success here, so that a new route's answer cannot go unchecked.
	extras := map[string]struct{ query, body string }{
		"GET /api/v1/topics/{topic}/trace":    {query: "?partition=0&offset=0"},
		"GET /api/v1/group":                   {query: "?id=g"},
		"POST /api/v1/topics/{topic}/records": {body: `{"value": {"text": "b"}}`},
		"POST /api/v1/faults/actions":         {body: `{"action": "advance-clock", "by_ms": 1}`},
		"POST /api/v1/faults/rules": {body: `{"fault": "delay", "api": "Produce", "topic": "t", "client_id": "c", "host": "127.0.0.1",
			"skip": 1, "count": 1, "probability": 0.5, "seed": 1, "delay_ms": 1}`},
	}
	wildcard := regexp.MustCompile(`\{(\w+)\}`)
	for _, pattern := range slices.Backward(slices.Sorted(maps.Keys(operations))) {
		o, extra := operations[pattern], extras[pattern]
		var inPath []string
		for _, match := range wildcard.FindAllStringSubmatch(pattern, -1) {
			inPath = append(inPath, match[1])
		}
		s.want("the path of "+pattern, o.inPath, inPath)
		method, path, _ := strings.Cut(wildcard.ReplaceAllString(strings.Replace(pattern, "{node}", "1", 1), "0"), " /api/v1")
		s.refused(method, path+"?unknown=1", extra.body, http.StatusBadRequest, fmt.Sprintf("which takes %v", o.inQuery))
		call[object](s, method, path+extra.query, extra.body)
	}
	if _, status, served := s.exchange(http.MethodGet, "/openapi.yaml", ""); status != http.StatusOK || !bytes.Equal(served, httpapi.Spec) {
		t.Errorf("the file is not served: %d %.100s", status, served)
	}
}

func TestTheSpecNamesEveryKindAndFault(t *testing.T) {
	for reference, values := range map[string]any{
		"FindingKind": audit.Kinds, "Fault": fault.Actions, "Step/properties/kind": history.Kinds, "Action/properties/action": fault.Verbs,
	} {
		site{t: t}.want(reference, fmt.Sprint(loadSpec().at("#/components/schemas/" + reference)["enum"]), fmt.Sprint(values))
	}
}
