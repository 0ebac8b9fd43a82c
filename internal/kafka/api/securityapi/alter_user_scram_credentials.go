package securityapi

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/security/credential"
)

var alterUserScramCredentialsAPI = api.Serve(0, 0, (*handlers).alterUserScramCredentials,
	api.OnCluster("Alter on the cluster", acl.Alter, refuseAlterUsers))

// credentialChange is a deletion or an upsertion. Of a deletion's credential only the mechanism is set.
type credentialChange struct {
	user       string
	credential credential.Credential
	deletes    bool
	flaw       error
}

func (h *handlers) alterUserScramCredentials(t *sched.Task, _ api.Call, req *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	var changes []credentialChange
	for _, deletion := range req.Deletions {
		changes = append(changes, credentialChange{user: deletion.Name, credential: credential.Credential{Mechanism: credential.Mechanism(deletion.Mechanism)}, deletes: true})
	}
	for _, upsertion := range req.Upsertions {
		derived := credential.FromSalted(credential.Mechanism(upsertion.Mechanism), upsertion.SaltedPassword, upsertion.Salt, upsertion.Iterations)
		change := credentialChange{user: upsertion.Name, credential: derived, flaw: meta.CheckCredential(upsertion.Name, derived)}
		if len(upsertion.SaltedPassword) == 0 {
			change.flaw = cmp.Or(change.flaw, errcode.New(kerr.UnacceptableCredential, "the salted password is empty"))
		}
		changes = append(changes, change)
	}
	changes, repeated := api.Distinct(changes, func(change credentialChange) string { return change.user })
	refusals := h.Controller.ChangeEach(t, len(changes), false, func(draft *meta.Draft, i int) error {
		draft.HoldEverywhere() // even if the credential is gone
		change := changes[i]
		if change.deletes {
			change.flaw = draft.CheckHasCredential(change.user, change.credential.Mechanism)
		}
		switch {
		case change.flaw != nil:
			return change.flaw
		case repeated[change.user]:
			return errcode.New(kerr.DuplicateResource, "one request can change only one credential of a user; send a request for each")
		case change.deletes:
			return draft.DeleteCredential(change.user, change.credential.Mechanism)
		default:
			return draft.SetCredential(change.user, change.credential)
		}
	})
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for i, change := range changes {
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: change.user, ErrorCode: errcode.Of(refusals[i]), ErrorMessage: errcode.Message(refusals[i])})
	}
	return resp
}

func refuseAlterUsers(req *kmsg.AlterUserSCRAMCredentialsRequest, code int16, message *string) kmsg.Response {
	users, _ := api.Distinct(slices.Concat(
		api.Mapped(req.Deletions, func(change kmsg.AlterUserSCRAMCredentialsRequestDeletion) string { return change.Name }),
		api.Mapped(req.Upsertions, func(change kmsg.AlterUserSCRAMCredentialsRequestUpsertion) string { return change.Name }),
	), api.Itself)
	return &kmsg.AlterUserSCRAMCredentialsResponse{Results: api.Mapped(users, func(user string) kmsg.AlterUserSCRAMCredentialsResponseResult {
		return kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: code, ErrorMessage: message}
	})}
}
