package meta

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/security/credential"
)

const (
	// MaxUsers bounds the users that have credentials.
	MaxUsers = 100_000
	// MaxUserNameBytes bounds a user's name.
	MaxUserNameBytes = 1024
	maxSaltBytes     = 1024
)

// Credentials returns a user's credentials, with the one that was set last at the end. They must not be changed.
func (im *Image) Credentials(user string) []credential.Credential {
	credentials, _ := im.users.Get(user)
	return credentials
}

// Users returns the names that have credentials, sorted.
func (im *Image) Users() []string { return im.users.Keys() }

// UserCount is the number of names that have credentials.
func (im *Image) UserCount() int { return im.users.Len() }

// CheckUser refuses a name or a mechanism that no credential can have.
func CheckUser(user string, mechanism credential.Mechanism) error {
	switch {
	case user == "":
		return errcode.New(kerr.UnacceptableCredential, "a user's name cannot be empty")
	case len(user) > MaxUserNameBytes:
		return errcode.New(kerr.UnacceptableCredential, "a user's name has %d bytes, and the limit is %d", len(user), MaxUserNameBytes)
	case !mechanism.Known():
		return errcode.New(kerr.UnsupportedSaslMechanism, "SCRAM mechanism %d is unknown; use SCRAM-SHA-256 or SCRAM-SHA-512", mechanism)
	}
	return nil
}

// CheckCredential refuses what [Draft.SetCredential] would refuse in any image.
func CheckCredential(user string, c credential.Credential) error {
	switch err := CheckUser(user, c.Mechanism); {
	case err != nil:
		return err
	case c.Iterations < credential.MinIterations || c.Iterations > credential.MaxIterations:
		return errcode.New(kerr.UnacceptableCredential, "a credential takes %d to %d iterations, not %d", credential.MinIterations, credential.MaxIterations, c.Iterations)
	case len(c.Salt) > maxSaltBytes:
		return errcode.New(kerr.UnacceptableCredential, "a salt has %d bytes, and the limit is %d", len(c.Salt), maxSaltBytes)
	}
	return nil
}

// CheckHasCredential refuses what [Draft.DeleteCredential] would.
func (im *Image) CheckHasCredential(user string, mechanism credential.Mechanism) error {
	if err := CheckUser(user, mechanism); err != nil {
		return err
	}
	if len(im.credentialsBut(user, mechanism)) == len(im.Credentials(user)) {
		return errcode.New(kerr.ResourceNotFound, "user %q has no %s credential", user, mechanism)
	}
	return nil
}

// SetCredential adds or replaces a user's credential for one mechanism.
func (d *Draft) SetCredential(user string, c credential.Credential) error {
	d.HoldEverywhere()
	if err := CheckCredential(user, c); err != nil {
		return err
	}
	if d.Credentials(user) == nil && d.users.Len() >= MaxUsers {
		return errcode.New(kerr.PolicyViolation, "there are %d users, which is the limit; delete those that are not used", d.users.Len())
	}
	if err := d.checkTableRoom(d.tableBytes.Users, "users"); err != nil && d.Credentials(user) == nil {
		return err
	}
	d.write(encodeUser(user, append(d.credentialsBut(user, c.Mechanism), c)))
	return nil
}

// DeleteCredential removes a user's credential for one mechanism. The user goes with the last.
func (d *Draft) DeleteCredential(user string, mechanism credential.Mechanism) error {
	d.HoldEverywhere()
	if err := d.CheckHasCredential(user, mechanism); err != nil {
		return err
	}
	d.write(encodeUser(user, d.credentialsBut(user, mechanism)))
	return nil
}

func (im *Image) credentialsBut(user string, mechanism credential.Mechanism) []credential.Credential {
	return slices.DeleteFunc(slices.Clone(im.Credentials(user)), func(c credential.Credential) bool { return c.Mechanism == mechanism })
}

func encodeUser(user string, credentials []credential.Credential) Record {
	if len(credentials) == 0 {
		return Record{Key: key(userRecord, user)}
	}
	value := kbin.AppendCompactArrayLen(newValue(), len(credentials))
	for _, c := range credentials {
		value = kbin.AppendInt32(kbin.AppendInt8(value, int8(c.Mechanism)), c.Iterations)
		for _, field := range [][]byte{c.Salt, c.StoredKey, c.ServerKey} {
			value = kbin.AppendCompactBytes(value, field)
		}
	}
	return Record{key(userRecord, user), value}
}

func (im *Image) setUser(user string, value *kbin.Reader) {
	im.tableBytes.Users -= userBytes(user, im.Credentials(user))
	if value.Src == nil {
		im.users.Delete(user)
		return
	}
	var credentials []credential.Credential
	for range value.CompactArrayLen() {
		credentials = append(credentials, credential.Credential{
			Mechanism: credential.Mechanism(value.Int8()), Iterations: value.Int32(),
			Salt: bytes.Clone(value.CompactBytes()), StoredKey: bytes.Clone(value.CompactBytes()), ServerKey: bytes.Clone(value.CompactBytes()),
		})
	}
	im.users.Set(user, credentials)
	im.tableBytes.Users += userBytes(user, credentials)
}
