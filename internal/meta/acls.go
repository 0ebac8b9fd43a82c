package meta

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/security/acl"
)

// MaxACLs bounds the ACLs of a cluster.
const MaxACLs = 100_000

// ACLs returns the cluster's ACLs. The set must not be changed or copied.
func (im *Image) ACLs() acl.Set { return im.acls }

// CreateACL adds an ACL, unless it is there already.
func (d *Draft) CreateACL(binding acl.Binding) error {
	d.HoldEverywhere()
	if err := binding.Check(); err != nil || d.acls.Has(binding) {
		return err
	}
	if d.acls.Len() >= MaxACLs {
		return errcode.New(kerr.PolicyViolation, "the cluster has %d ACLs, which is the limit; delete some, or cover many names with one prefixed pattern", MaxACLs)
	}
	if err := d.checkTableRoom(d.tableBytes.ACLs, "ACLs"); err != nil {
		return err
	}
	d.write(Record{aclKey(binding), newValue()})
	return nil
}

// DeleteACL removes an ACL, if it is there.
func (d *Draft) DeleteACL(binding acl.Binding) {
	d.HoldEverywhere()
	if d.acls.Has(binding) {
		d.write(Record{Key: aclKey(binding)})
	}
}

// aclKey holds the whole ACL: the resource type, pattern type, operation and permission
// as int8, by Kafka's numbers, and then the resource name, principal and host as strings.
func aclKey(binding acl.Binding) []byte {
	pattern, entry := binding.Pattern, binding.Entry
	encoded := key(aclRecord, "")
	for _, number := range []int8{int8(pattern.Type), int8(pattern.Kind), int8(entry.Operation), int8(entry.Permission)} {
		encoded = kbin.AppendInt8(encoded, number)
	}
	for _, text := range []string{pattern.Name, entry.Principal, entry.Host} {
		encoded = kbin.AppendCompactString(encoded, text)
	}
	return encoded
}

func (im *Image) applyACL(name *kbin.Reader, deleted bool) error {
	var binding acl.Binding
	pattern, entry := &binding.Pattern, &binding.Entry
	pattern.Type, pattern.Kind = kmsg.ACLResourceType(name.Int8()), kmsg.ACLResourcePatternType(name.Int8())
	entry.Operation, entry.Permission = acl.Operation(name.Int8()), kmsg.ACLPermissionType(name.Int8())
	pattern.Name = name.CompactString()
	entry.Principal = name.CompactString()
	entry.Host = name.CompactString()
	switch {
	case !name.Ok() || len(name.Src) > 0 || binding.Check() != nil:
		return errDamaged
	case deleted && im.acls.Has(binding):
		im.acls.Remove(binding)
		im.tableBytes.ACLs -= aclBytes(binding)
	case !deleted && !im.acls.Has(binding):
		im.acls.Add(binding)
		im.tableBytes.ACLs += aclBytes(binding)
	}
	return nil
}
