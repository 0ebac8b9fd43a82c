// Package api brings each request to its handler, past the API's ACL rule.
//
// The handlers are in the packages below this one, by family. Each API has a file with its
// declaration, its handler and its rule. A declaration cannot be made without a rule, so no API is
// served unguarded.
package api
