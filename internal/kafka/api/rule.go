package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/security/acl"
)

// Rule says who may use an API.
type Rule struct {
	// needs is the rule in words, from which docs/acls.md is made.
	needs string
	// guard returns the part of a request that its handler may see, and what else is to be done.
	guard func(*Access, kmsg.Request) (kmsg.Request, Ruling)
}

// Ruling is a guard's decision. The zero value lets the handler answer.
type Ruling struct {
	// Refusal is the answer, and the handler does not run.
	Refusal kmsg.Response
	// Amend adds the answers for what the handler was not shown, and removes what the caller may not see.
	Amend func(kmsg.Response) kmsg.Response
}

func (r Ruling) amended(response kmsg.Response) kmsg.Response {
	if response == nil || r.Amend == nil {
		return response
	}
	return r.Amend(response)
}

// Open is the rule of an API that tells nothing that ACLs protect.
var Open = Rule{"Nothing", func(_ *Access, request kmsg.Request) (kmsg.Request, Ruling) { return request, Ruling{} }}

// Guarded makes a rule. The guard has a shallow copy of the request, whose fields it may replace.
func Guarded[Body any, R interface {
	*Body
	kmsg.Request
}](needs string, guard func(*Access, R) Ruling) Rule {
	return Rule{needs, func(a *Access, request kmsg.Request) (kmsg.Request, Ruling) {
		allowed := R(new(*request.(R)))
		return allowed, guard(a, allowed)
	}}
}

// OnCluster makes the rule of an API that takes one operation on the cluster, and is refused whole.
func OnCluster[R kmsg.Request](needs string, operation acl.Operation, answer func(req R, code int16, message *string) kmsg.Response) Rule {
	return Rule{needs, func(a *Access, request kmsg.Request) (kmsg.Request, Ruling) {
		if err := a.Need(operation, acl.Cluster); err != nil {
			return request, Refuse(answer(request.(R), errcode.Of(err), errcode.Message(err)))
		}
		return request, Ruling{}
	}}
}

// Refuse answers in place of the handler.
func Refuse(response kmsg.Response) Ruling { return Ruling{Refusal: response} }

// Amend lets the handler answer, and then changes its response.
func Amend[R kmsg.Response](change func(R)) Ruling {
	return Ruling{Amend: func(response kmsg.Response) kmsg.Response {
		change(response.(R))
		return response
	}}
}

// Withhold takes the items that judge refuses out of a request's list, and returns
// their answers. A list that is emptied does not become null, which could mean "all".
func Withhold[Item, Answer any](list *[]Item, judge func(Item) error, answer func(Item, error) Answer) (answers []Answer) {
	items := *list
	for i, item := range items {
		switch err := judge(item); {
		case err != nil && answers == nil:
			*list = slices.Clip(items[:i])
			fallthrough
		case err != nil:
			answers = append(answers, answer(item, err))
		case answers != nil:
			*list = append(*list, item)
		}
	}
	return answers
}
