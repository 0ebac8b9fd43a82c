package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/meta"
)

// The types of group, by Kafka's names.
const (
	classicType  = "classic"
	consumerType = "consumer"
	shareType    = "share"
)

// GroupTypes lists the types of group.
var GroupTypes = []string{classicType, consumerType, shareType}

// maxMembers is how many members of a group are shown.
const maxMembers = 500

// GroupList is a page of groups, by id.
type GroupList struct {
	Groups   []GroupSummary `json:"groups"`
	Total    int            `json:"total"`
	Problems []Problem      `json:"problems"`
}

// GroupSummary is a group of any type in brief.
type GroupSummary struct {
	ID          string `json:"id"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
	MemberCount int    `json:"member_count"`
	// Topics are those in which it has an offset or an assignment.
	Topics []string `json:"topics"`
	// Lag is null if the group has no offset, or a part of the sum is not known.
	Lag *int64 `json:"lag"`
}

// Group is a group with a page of its offsets.
type Group struct {
	Group       GroupSummary  `json:"group"`
	Assignor    string        `json:"assignor"`
	Members     []Member      `json:"members"`
	Offsets     []GroupOffset `json:"offsets"`
	OffsetCount int           `json:"offset_count"`
	// LagHistory ends with the present, if the lag is known.
	LagHistory []LagSample `json:"lag_history"`
	Problems   []Problem   `json:"problems"`
}

// LagSample is a group's lag at one time.
type LagSample struct {
	At  time.Time `json:"at"`
	Lag int64     `json:"lag"`
}

// GroupQuery chooses groups. Search is a part of the id, in any letter case. No types means all.
type GroupQuery struct {
	Page
	Search string
	Types  []string
}

// group is what is known of a group so far. Each step of an inquiry adds to it.
type group struct {
	GroupSummary
	assignor string
	members  []Member
	offsets  map[partitionID]*GroupOffset
	// err is why a step failed for this group. Its coordinator is then not asked about it again.
	err error
}

// Groups lists groups. It describes only those on the page.
func (c *Console) Groups(ctx context.Context, query GroupQuery) (GroupList, error) {
	c.history.watch()
	q := newInquiry(ctx, c.source)
	groups, err := q.listGroups(query.Types)
	if err != nil {
		return GroupList{}, err
	}
	groups = slices.DeleteFunc(groups, func(g *group) bool { return !nameMatches(g.ID, query.Search) })
	list := GroupList{Groups: []GroupSummary{}, Total: len(groups)}
	groups = pageOf(groups, query.Page)
	q.describeGroups(groups)
	q.fetchOffsets(groups, nil)
	q.measureLag(groups)
	for _, g := range groups {
		list.Groups = append(list.Groups, g.summary())
		if !errors.Is(g.err, kerr.GroupIDNotFound) {
			q.addProblem(g.Coordinator, g.err)
		}
	}
	list.Problems = q.sortedProblems()
	return list, nil
}

// Group describes a group of any type.
func (c *Console) Group(ctx context.Context, id string, page Page) (Group, error) {
	c.history.watch()
	q := newInquiry(ctx, c.source)
	g, err := q.findGroup(id)
	if err != nil {
		return Group{}, err
	}
	q.fetchOffsets([]*group{g}, nil)
	q.addProblem(g.Coordinator, g.err)
	q.measureLag([]*group{g})
	described := Group{Group: g.summary(), Assignor: g.assignor, Members: pageOf(g.members, Page{Limit: maxMembers}), OffsetCount: len(g.offsets)}
	shown := pageOf(slices.SortedFunc(maps.Keys(g.offsets), comparePartitions), page)
	q.addShareWindows(g, shown)
	for _, p := range shown {
		described.Offsets = append(described.Offsets, *g.offsets[p])
	}
	described.LagHistory = c.history.of(id, described.Group.Topics)
	if lag := described.Group.Lag; lag != nil {
		described.LagHistory = append(described.LagHistory, LagSample{At: c.source.Now().UTC(), Lag: *lag})
	}
	described.Offsets = nonNil(described.Offsets)
	described.LagHistory = nonNil(described.LagHistory)
	described.Problems = q.sortedProblems()
	return described, nil
}

func comparePartitions(a, b partitionID) int {
	return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.index, b.index))
}

func (g *group) summary() GroupSummary {
	summary := g.GroupSummary
	topics := map[string]bool{}
	for p := range g.offsets {
		topics[p.topic] = true
	}
	summary.MemberCount = len(g.members)
	summary.Topics = nonNil(slices.Sorted(maps.Keys(topics)))
	if lags := g.lagByTopic(); len(lags) > 0 {
		summary.Lag = new(int64)
		for _, lag := range lags {
			*summary.Lag += lag
		}
	}
	return summary
}

// listGroups asks every node for the groups that it coordinates, and sorts them.
func (q *inquiry) listGroups(types []string) (groups []*group, err error) {
	md, err := q.metadataOf()
	if err != nil {
		return nil, err
	}
	broadcast(q, md.nodes, func() kmsg.Request { return &kmsg.ListGroupsRequest{Version: 5, TypesFilter: types} },
		func(node int32, response *kmsg.ListGroupsResponse) error {
			for _, row := range response.Groups {
				groups = append(groups, &group{GroupSummary: GroupSummary{ID: row.Group, Type: strings.ToLower(row.GroupType), State: row.GroupState, Coordinator: node}})
			}
			return refusal(response.ErrorCode, nil, "the list of groups")
		})
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(a.ID, b.ID) })
	// Two nodes may list a group while its coordinator moves.
	return slices.CompactFunc(groups, func(a, b *group) bool { return a.ID == b.ID }), nil
}

// findGroup describes a group whose type is not known, by trying each.
func (q *inquiry) findGroup(id string) (*group, error) {
	missing := refusal(kerr.GroupIDNotFound.Code, nil, groupSubject(id))
	// FindCoordinator would create this topic, and looking should change nothing.
	if _, _, err := q.topicMetadata(meta.OffsetsTopic); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, missing
	}
	found, err := q.findCoordinators([]string{id})
	if err == nil {
		err = refusal(found[id].ErrorCode, found[id].ErrorMessage, groupSubject(id))
	}
	if err != nil {
		return nil, err
	}
	for _, groupType := range GroupTypes {
		g := &group{GroupSummary: GroupSummary{ID: id, Type: groupType, Coordinator: found[id].NodeID}}
		q.describeGroups([]*group{g})
		if !errors.Is(g.err, kerr.GroupIDNotFound) && !errors.Is(g.err, kerr.InvalidGroupID) {
			return g, g.err
		}
	}
	return nil, missing
}

func (q *inquiry) findCoordinators(ids []string) (map[string]kmsg.FindCoordinatorResponseCoordinator, error) {
	found := map[string]kmsg.FindCoordinatorResponseCoordinator{}
	for some := range slices.Chunk(ids, maxPerRequest) {
		response, err := ask[*kmsg.FindCoordinatorResponse](q, ThisNode, &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: some})
		if err != nil {
			return nil, err
		}
		for _, coordinator := range response.Coordinators {
			found[coordinator.Key] = coordinator
		}
	}
	return found, nil
}

// askCoordinators sends the ids of the groups of some types to their coordinators, unless a step has failed for them.
// For each row of a response, take calls accept, which gives the group unless the row is an error.
func askCoordinators[R kmsg.Response](
	q *inquiry, groups []*group, types []string, build func(ids []string) kmsg.Request, take func(response R, accept acceptor),
) {
	byID := map[string]*group{}
	byNode := map[int32][]string{}
	for _, g := range groups {
		if g.err == nil && slices.Contains(types, g.Type) {
			byID[g.ID] = g
			byNode[g.Coordinator] = append(byNode[g.Coordinator], g.ID)
		}
	}
	scatter(q, byNode, build, func(_ int32, response R) error {
		take(response, func(id string, code int16, message *string) *group {
			g := byID[id]
			if g != nil && code != 0 {
				g.err = refusal(code, message, groupSubject(id))
				return nil
			}
			return g
		})
		return nil
	})
	for _, g := range byID {
		g.err = cmp.Or(g.err, q.unreachable[g.Coordinator])
	}
}

// acceptor returns the group that a row of a response is about. If the row is an error, it keeps that in the group and returns nil.
type acceptor func(id string, code int16, message *string) *group
