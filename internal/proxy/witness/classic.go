package witness

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// firstAskingForID is the version of JoinGroup from which a dynamic member is given its id before it is admitted.
const firstAskingForID = 4

func memberOf(client event.Client, group, memberID string, instanceID *string) event.GroupMember {
	return event.GroupMember{Client: client, Group: group, MemberID: memberID, InstanceID: wire.OrEmpty(instanceID)}
}

func (w *Witness) joinGroup(t hold, client event.Client, request *kmsg.JoinGroupRequest) Sequel {
	if request.ProtocolType != wire.ConsumerProtocolType || len(request.Protocols) == 0 {
		return w.joinOfOthers(t, request.Group)
	}
	subscription, _ := wire.DecodeSubscription(request.Protocols[0].Metadata)
	j := &join{
		who: memberOf(client, request.Group, request.MemberID, request.InstanceID), protocol: event.ClassicProtocol,
		topics: subscription.Topics, pollInterval: wire.Duration(request.RebalanceTimeoutMillis), isFresh: request.MemberID == "",
	}
	if request.Version == 0 {
		j.pollInterval = wire.Duration(request.SessionTimeoutMillis)
	}
	j.isNameless = j.isFresh && (request.Version < firstAskingForID || request.InstanceID != nil)
	w.beginJoin(t, j)

	return then(t, func(_ hold, response *kmsg.JoinGroupResponse) {
		switch {
		case response == nil:
			w.endJoin(j, "", false)
		case response.ErrorCode == kerr.MemberIDRequired.Code:
			w.endJoin(j, response.MemberID, true)
		case response.ErrorCode != 0:
			w.endJoin(j, "", true)
			w.refused(j.who, response.ErrorCode)
		default:
			if m := w.endJoin(j, response.MemberID, true); m != nil {
				w.mu.Lock()
				defer w.mu.Unlock()
				j.group.admit(m, event.ClassicProtocol)
			}
		}
	})
}

func (w *Witness) joinOfOthers(t hold, id string) Sequel {
	return ifAnswered(t, func(_ hold, response *kmsg.JoinGroupResponse) {
		if response.ErrorCode != 0 {
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if g := w.group(id); g != nil {
			w.ignore(g)
		}
	})
}

func (w *Witness) syncGroup(t hold, client event.Client, request *kmsg.SyncGroupRequest) Sequel {
	who, generation := memberOf(client, request.Group, request.MemberID, request.InstanceID), request.Generation
	return ifAnswered(t, func(t hold, response *kmsg.SyncGroupResponse) {
		if response.ErrorCode != 0 {
			w.refused(who, response.ErrorCode)
			return
		}
		if !w.knows(who) { // its group is not one of consumers, or its next heartbeat will find it
			return
		}
		partitions, _ := wire.AssignedPartitions(response.MemberAssignment)
		if g, m := w.hear(t, who, event.ClassicProtocol); m != nil {
			w.assign(t, g, m, generation, partitions, nil)
		}
	})
}

func (w *Witness) knows(who event.GroupMember) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	g := w.groups[who.Group]
	return g != nil && g.members[who.MemberID] != nil
}

func (w *Witness) classicHeartbeat(t hold, client event.Client, request *kmsg.HeartbeatRequest) Sequel {
	who := memberOf(client, request.Group, request.MemberID, request.InstanceID)
	return ifAnswered(t, func(t hold, response *kmsg.HeartbeatResponse) {
		if response.ErrorCode == 0 {
			w.hear(t, who, event.ClassicProtocol)
		} else {
			w.refused(who, response.ErrorCode)
		}
	})
}

func (w *Witness) leaveGroup(t hold, client event.Client, request *kmsg.LeaveGroupRequest) Sequel {
	leavers := request.Members
	if request.MemberID != "" {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: request.MemberID}}
	}
	var ends []func(code int16)
	for _, leaver := range leavers {
		find := func(g *group) *member { return g.leaver(leaver) }
		ends = append(ends, w.beginLeave(request.Group, find, func(m *member) event.MemberLeft {
			// An administrator names a static member by its instance id alone, or has a client id of its own.
			if leaver.MemberID == "" || client.ID != m.ID {
				return event.MemberLeft{GroupMember: m.GroupMember, Reason: event.LeftEvicted}
			}
			m.Client = client
			return event.Leaving(m.GroupMember, wire.OrEmpty(leaver.Reason), m.pollInterval)
		}))
	}

	return then(t, func(_ hold, response *kmsg.LeaveGroupResponse) {
		for i, end := range ends {
			switch {
			case response == nil:
				end(noAnswer)
			case response.ErrorCode == 0 && i < len(response.Members):
				end(response.Members[i].ErrorCode)
			default:
				end(response.ErrorCode)
			}
		}
	})
}

// leaver returns nil for one that is not known.
func (g *group) leaver(named kmsg.LeaveGroupRequestMember) *member {
	if named.MemberID != "" || named.InstanceID == nil {
		return g.members[named.MemberID]
	}
	members := g.sortedMembers()
	at := slices.IndexFunc(members, func(m *member) bool { return m.InstanceID == *named.InstanceID && !m.hasLeft })
	if at < 0 {
		return nil
	}
	return members[at]
}
