package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/security/acl"
)

// accessRow is one API's row of accessTable.
type accessRow struct {
	// needs is the row in words, from which docs/acls.md is made.
	needs string
	// guard returns the part of a request that its handler may see, and what else is to be done.
	guard func(*access, kmsg.Request) (kmsg.Request, ruling)
}

// Needs says what a client must be allowed in order to use the API.
func (api API) Needs() string { return accessTable[api.Key].needs }

// ruling is a guard's decision. The zero value lets the handler answer.
type ruling struct {
	// refusal is the answer, and the handler does not run.
	refusal kmsg.Response
	// amend adds the answers for what the handler was not shown, and removes what the caller may not see.
	amend func(kmsg.Response) kmsg.Response
}

func (r ruling) amended(response kmsg.Response) kmsg.Response {
	if response == nil || r.amend == nil {
		return response
	}
	return r.amend(response)
}

// open is the row of an API that tells nothing that ACLs protect.
var open = accessRow{"Nothing", func(_ *access, request kmsg.Request) (kmsg.Request, ruling) { return request, ruling{} }}

// guarded makes a row. The guard has a shallow copy of the request, whose fields it may replace.
func guarded[Body any, R interface {
	*Body
	kmsg.Request
}](needs string, guard func(*access, R) ruling) accessRow {
	return accessRow{needs, func(a *access, request kmsg.Request) (kmsg.Request, ruling) {
		allowed := R(new(*request.(R)))
		return allowed, guard(a, allowed)
	}}
}

// onCluster makes the row of an API that takes one operation on the cluster, and is refused whole.
func onCluster[R kmsg.Request](needs string, operation acl.Operation, answer func(req R, code int16, message *string) kmsg.Response) accessRow {
	return accessRow{needs, func(a *access, request kmsg.Request) (kmsg.Request, ruling) {
		if err := a.need(operation, acl.Cluster); err != nil {
			return request, refuse(answer(request.(R), errcode.Of(err), errcode.Message(err)))
		}
		return request, ruling{}
	}}
}

func refuse(response kmsg.Response) ruling { return ruling{refusal: response} }

func amend[R kmsg.Response](change func(R)) ruling {
	return ruling{amend: func(response kmsg.Response) kmsg.Response {
		change(response.(R))
		return response
	}}
}

// withhold takes the items that judge refuses out of a request's list, and returns
// their answers. A list that is emptied does not become null, which could mean "all".
func withhold[Item, Answer any](list *[]Item, judge func(Item) error, answer func(Item, error) Answer) (answers []Answer) {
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

// mapped returns what convert makes of each item.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func (a *access) judgeGroups(operation acl.Operation) func(id string) error {
	return func(id string) error { return a.need(operation, acl.Group(id)) }
}
