package httpapi

// Spec is openapi.yaml.
var Spec = spec

// Operations lists the API's routes, such as "GET /api/v1/topics/{topic}".
func Operations() (operations []string) {
	for pattern, methods := range (Node{}).api() {
		for method := range methods {
			operations = append(operations, method+" "+pattern)
		}
	}
	return operations
}
