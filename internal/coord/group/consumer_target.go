package group

import (
	"encoding/binary"
	"hash/fnv"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/meta"
)

// describeMember stores what a member, perhaps a new one, says about itself. It raises
// the group's epoch if that, or a change to the topics, calls for a new assignment.
func (g *consumerGroup) describeMember(s *step, id string, details record.ConsumerMember) (member *consumerMember, resubscribed bool) {
	var former record.ConsumerMember
	member = g.member(id)
	if member != nil {
		former = member.details
	}
	resubscribed = !slices.Equal(former.Topics, details.Topics) || wire.OrEmpty(former.Regex) != wire.OrEmpty(details.Regex)
	reason := ""
	switch {
	case resubscribed && member == nil:
		reason = "member " + id + " joined"
	case resubscribed:
		reason = "member " + id + " changed its subscription"
	}
	if member == nil || !reflect.DeepEqual(former, details) {
		formerAssignor := g.preferredAssignor(s)
		s.put(g.key(record.TypeConsumerMember, id), &details)
		if reason == "" && g.preferredAssignor(s) != formerAssignor {
			reason = "the members chose another assignor"
		}
	}
	if resubscribed || g.checkedImage != s.image {
		known := g.checkedImage
		if resubscribed || known == nil {
			known = s.image
		}
		if rematched := g.resolveRegexes(s); reason == "" && (rematched || g.topicsHash(s.image) != g.epoch.TopicsHash) {
			reason = "the subscribed topics changed"
		}
		s.noteEnds(g.id, g.topics.Keys(), known)
	}
	if reason != "" {
		g.bump(s, reason)
	}
	return g.member(id), resubscribed
}

func (g *consumerGroup) bump(s *step, reason string) {
	s.put(g.key(record.TypeConsumerEpoch, ""), &record.ConsumerEpoch{Epoch: g.epoch.Epoch + 1, TopicsHash: g.topicsHash(s.image)})
	s.Emit(event.RebalanceStarted{Group: g.id, Generation: g.epoch.Epoch, Reason: reason})
}

func (g *consumerGroup) topicsHash(image *meta.Image) int64 {
	return hashTopics(image, g.topics.Keys())
}

// hashTopics digests the ids and sizes of those named topics that exist. It is 0 for none.
func hashTopics(image *meta.Image, sortedNames []string) int64 {
	var data []byte
	for _, name := range sortedNames {
		if topic := image.Topic(name); topic != nil {
			data = binary.BigEndian.AppendUint32(append(data, topic.ID[:]...), uint32(topic.Partitions))
		}
	}
	if data == nil {
		return 0
	}
	hash := fnv.New64a()
	hash.Write(data)
	return int64(hash.Sum64())
}

func checkRegex(regex string) error {
	if len(regex) > record.MaxStringBytes {
		return errcode.New(kerr.InvalidRegularExpression, "the regular expression is %d bytes long, and the limit is %d", len(regex), record.MaxStringBytes)
	}
	if _, err := regexp.Compile(regex); err != nil {
		return errcode.New(kerr.InvalidRegularExpression, "the subscription is not in RE2 syntax: %w", err)
	}
	return nil
}

// matchingTopics returns the describable topics whose whole name matches, in order.
func (s *step) matchingTopics(regex string) []string {
	compiled, err := regexp.Compile(regex)
	if err != nil {
		return nil
	}
	// If the whole name can match, then that is the leftmost and longest match.
	compiled.Longest()
	var names []string
	for topic := range s.image.Topics() {
		if compiled.FindString(topic.Name) == topic.Name && s.describable(topic.Name) {
			names = append(names, topic.Name)
		}
	}
	return names
}

// resolveRegexes brings the stored matches up to date with the members and the
// topics, and reports whether any changed.
func (g *consumerGroup) resolveRegexes(s *step) (changed bool) {
	for _, regex := range g.matches.Keys() {
		if g.regexUsers[regex] == 0 {
			s.tombstone(g.key(record.TypeConsumerRegex, regex))
		}
	}
	if s.describable == nil && len(g.regexUsers) > 0 {
		return false // the next heartbeat says on whose behalf to match
	}
	for _, regex := range slices.Sorted(maps.Keys(g.regexUsers)) {
		former, resolved := g.matches.Get(regex)
		if resolved && g.checkedImage == s.image {
			continue
		}
		if topics := s.matchingTopics(regex); !resolved || !slices.Equal(topics, former) {
			s.put(g.key(record.TypeConsumerRegex, regex), &record.ConsumerRegex{Topics: topics, ResolvedAtMillis: s.Now.UnixMilli()})
			changed = true
		}
	}
	g.checkedImage = s.image
	return changed
}

// subscription returns the sorted names that a member subscribes to, by name or by expression.
func (g *consumerGroup) subscription(member *consumerMember) []string {
	matched, _ := g.matches.Get(wire.OrEmpty(member.details.Regex))
	if len(matched) == 0 {
		return member.details.Topics
	}
	return sortedSet(slices.Concat(member.details.Topics, matched))
}

// preferredAssignor is the one that most members ask for. The broker's order breaks a tie.
func (g *consumerGroup) preferredAssignor(s *step) string {
	return slices.MaxFunc(config.ConsumerAssignors.Get(s.settings()), func(a, b string) int { return g.assignorVotes[a] - g.assignorVotes[b] })
}

// retarget computes the target assignment, if the group's epoch is ahead of it and
// the last run is long enough ago.
func (g *consumerGroup) retarget(s *step) {
	if !s.assignmentDue(g.epoch.Epoch, g.targetEpoch, g.assignmentInterval(s)) {
		return
	}
	topics, positions := s.assignableTopics(g.topics.Keys())
	members := make([]assignor.Member, g.members.Len())
	for i, member := range g.members.Values() {
		members[i] = assignor.Member{
			ID: member.id, InstanceID: wire.OrEmpty(member.details.InstanceID), Topics: positions(g.subscription(member)), Previous: member.target,
		}
	}
	for i, target := range assignor.Named(g.preferredAssignor(s))(topics, members) {
		if !slices.Equal(target, members[i].Previous) {
			g.putTarget(s, members[i].ID, target)
		}
	}
	s.put(g.key(record.TypeConsumerTargetEpoch, ""), &record.TargetEpoch{Epoch: g.epoch.Epoch, ComputedAtMillis: s.Now.UnixMilli()})
}

// assignmentInterval grows with a large group. A run looks at every member, so one for each
// join would cost the square of their number, and hold up the heartbeats that keep them in.
func (g *consumerGroup) assignmentInterval(s *step) time.Duration {
	const mostPromptMembers = 100
	interval := config.ConsumerAssignmentInterval.Get(s.image.GroupValues(g.id))
	if members := g.members.Len(); members > mostPromptMembers {
		return max(interval, min(time.Duration(members)*time.Millisecond, time.Second))
	}
	return interval
}

// assignmentDue reports whether a target is behind its group's epoch, and older than interval.
func (s *step) assignmentDue(epoch int32, target record.TargetEpoch, interval time.Duration) bool {
	// A clock that was set back must not hold up assignments.
	elapsedMillis := s.Now.UnixMilli() - target.ComputedAtMillis
	return target.Epoch < epoch && (elapsedMillis < 0 || elapsedMillis >= interval.Milliseconds())
}

// assignableTopics returns those named topics that exist, and a function that finds
// a subscription among them.
func (s *step) assignableTopics(names []string) (topics []assignor.Topic, positions func([]string) []int) {
	byName := map[string]int{}
	for _, name := range names {
		if topic := s.image.Topic(name); topic != nil {
			byName[name] = len(topics)
			topics = append(topics, assignor.Topic{ID: topic.ID, Partitions: topic.Partitions})
		}
	}
	return topics, func(subscription []string) (found []int) {
		for _, name := range subscription {
			if position, exists := byName[name]; exists {
				found = append(found, position)
			}
		}
		return found
	}
}
