package meta

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/security/credential"
)

// TableBytes estimates the memory of the tables that clients can fill with text of their own.
type TableBytes struct{ ACLs, Users, Settings int64 }

// TableBytes returns what the image's tables take.
func (im *Image) TableBytes() TableBytes { return im.tableBytes }

// LimitTables makes drafts refuse to add to a table that has so many bytes. Replay still takes every record.
// It must be called before the first image is taken.
func (s *State) LimitTables(bytes int64) { s.current.maxTableBytes = bytes }

func (im *Image) checkTableRoom(usedBytes int64, what string) error {
	if im.maxTableBytes > 0 && usedBytes >= im.maxTableBytes {
		return errcode.New(kerr.PolicyViolation, "the node holds as many %s as its memory allows; delete some, or give Weir more memory", what)
	}
	return nil
}

func aclBytes(binding acl.Binding) int64 {
	const entryBytes = 256
	return int64(entryBytes + len(binding.Pattern.Name) + len(binding.Entry.Principal) + len(binding.Entry.Host))
}

func userBytes(name string, credentials []credential.Credential) int64 {
	const credentialBytes = 256
	var bytes int
	for _, c := range credentials {
		bytes += credentialBytes + len(name) + len(c.Salt) + len(c.StoredKey) + len(c.ServerKey)
	}
	return int64(bytes)
}

func settingsBytes(resourceName string, settings config.Overrides) int64 {
	const resourceBytes, settingBytes = 96, 96
	if settings.Len() == 0 {
		return 0
	}
	bytes := resourceBytes + len(resourceName)
	for name, text := range settings.All() {
		bytes += settingBytes + len(name) + 2*len(text) // as text, and parsed
	}
	return int64(bytes)
}
