package group

import (
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/meta"
)

// step is one operation on a machine. It sees one image of the metadata throughout.
type step struct {
	*Machine
	*coord.Op
	image *meta.Image
	// describable is set in a consumer's heartbeat, and tells which topics its sender may know of.
	describable func(topic string) bool
}

func (m *Machine) begin(op *coord.Op) *step {
	return &step{Machine: m, Op: op, image: m.currentImage()}
}

// settings are the broker's.
func (s *step) settings() config.Values { return s.image.Values() }

func (s *step) put(key record.Key, value record.Value) { s.Write(key.Encode(), record.Encode(value)) }

func (s *step) tombstone(key record.Key) { s.Write(key.Encode(), nil) }

// timerKind tells apart the timers of one member, or of one group.
type timerKind string

const (
	sessionTimer timerKind = "session"
	joinTimer    timerKind = "join"
	syncTimer    timerKind = "sync"
	revokeTimer  timerKind = "revoke"
)

// wholeGroup is the member id of a timer that belongs to no member.
const wholeGroup = ""

func timerKey(kind timerKind, groupID, memberID string) string {
	// The length keeps ids that contain the separator apart.
	return string(kind) + "/" + strconv.Itoa(len(groupID)) + "/" + groupID + "/" + memberID
}

// after sets or moves a timer. It does not fire if g has been removed or converted.
func (s *step) after(delay time.Duration, kind timerKind, g group, memberID string, fire func(*step)) {
	m, key := s.Machine, timerKey(kind, g.groupID(), memberID)
	s.Schedule(key, s.Now.Add(delay), func(op *coord.Op) {
		m.sessions.remove(key)
		if m.group(g.groupID()) == g {
			fire(m.begin(op))
		}
	})
}

func (s *step) cancel(g group, memberID string, kinds ...timerKind) {
	for _, kind := range kinds {
		key := timerKey(kind, g.groupID(), memberID)
		s.Cancel(key)
		s.sessions.remove(key)
	}
}

// admitNewGroup refuses a group that cannot be created.
func (s *step) admitNewGroup(id string) error {
	if len(id) > record.MaxStringBytes {
		return errcode.New(kerr.InvalidGroupID, "the group id is %d bytes long, and the limit is %d", len(id), record.MaxStringBytes)
	}
	if limit := config.MaxGroupsPerPartition.Get(s.settings()); s.groups.Len() >= limit {
		return errcode.New(kerr.PolicyViolation, "this coordinator already has %d groups; delete unused ones or raise %s",
			limit, config.MaxGroupsPerPartition.Name())
	}
	return s.CheckRoom()
}

func groupNotFound(id string) error {
	return errcode.New(kerr.GroupIDNotFound, "Group %s not found.", id)
}

// groupAs returns the group with that id if it is of type G, which Kafka calls typeName.
func groupAs[G group](m *Machine, id, typeName string) (G, error) {
	found := m.group(id)
	g, ok := found.(G)
	switch {
	case found == nil:
		return g, groupNotFound(id)
	case !ok:
		return g, errcode.New(kerr.GroupIDNotFound, "Group %s is not a %s group.", id, typeName)
	}
	return g, nil
}

// orNull writes a nullable string.
func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
