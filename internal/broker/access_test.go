package broker_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

func TestADenialReachesIntoAFetchSession(t *testing.T) {
	t.Parallel()
	withACLs(t, nil, func(r *accessRig) {
		r.grant(alice, right{acl.Read, theTopic})
		opening := fetchFrom(0)
		opening.SessionEpoch, opening.Topics[0].TopicID = 0, r.id("t")
		next := fetchFrom()
		next.SessionID, next.SessionEpoch = as[*kmsg.FetchResponse](r, alice, opening).SessionID, 1

		r.write(0, "secret")
		r.store(right{acl.Read, theTopic}.to(alice, acl.Deny))
		if got := r.describeRow(as[*kmsg.FetchResponse](r, alice, next).Topics[0].Partitions[0]); got != "0!29" {
			t.Errorf("the session's partition gave %s", got)
		}
	})
}

func TestADenialReachesIntoAShareSession(t *testing.T) {
	t.Parallel()
	withACLs(t, nil, func(r *accessRig) {
		r.grant(alice, right{acl.Read, theTopic}, right{acl.Read, acl.Group("queue")})
		as[kmsg.Response](r, alice, naming(r, new(kmsg.AlterShareGroupOffsetsRequest), func(req *kmsg.AlterShareGroupOffsetsRequest) { req.GroupID = "queue" }))
		r.write(0, "a")
		if row := as[*kmsg.ShareFetchResponse](r, alice, shareFetchOf(r, 0)).Topics[0].Partitions[0]; len(row.AcquiredRecords) != 1 {
			t.Fatalf("the first fetch gave %+v", row)
		}

		r.write(0, "secret")
		r.store(right{acl.Read, theTopic}.to(alice, acl.Deny))
		next := shareFetchOf(r, 1)
		next.Topics = nil
		if row := as[*kmsg.ShareFetchResponse](r, alice, next).Topics[0].Partitions[0]; row.ErrorCode != kerr.TopicAuthorizationFailed.Code || len(row.Records) > 0 {
			t.Errorf("the session's partition gave %+v", row)
		}
		accept := naming(r, new(kmsg.ShareAcknowledgeRequest), func(req *kmsg.ShareAcknowledgeRequest) {
			req.GroupID, req.ShareSessionEpoch, req.Topics[0].Partitions[0].AcknowledgementBatches[0].AcknowledgeTypes[0] = new("queue"), 2, 1
		})
		wantCode(t, "acknowledging", as[*kmsg.ShareAcknowledgeResponse](r, alice, accept).Topics[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
	})
}

func TestARegexMatchesOnlyDescribableTopics(t *testing.T) {
	t.Parallel()
	withACLs(t, map[string]string{"group.consumer.assignment.interval.ms": "0"}, func(r *accessRig) {
		r.create("hidden", 1, nil)
		r.grant(alice, right{acl.Read, theGroup}, right{acl.Describe, theTopic})
		join := joinConsumers("g", func(req *kmsg.ConsumerGroupHeartbeatRequest) { req.SubscribedTopicRegex = new(".*") })
		wantTopics := func(when string, want int) {
			t.Helper()
			if got := as[*kmsg.ConsumerGroupHeartbeatResponse](r, alice, join).Assignment.Topics; len(got) != want {
				t.Errorf("%s: assigned %v, want %d topics", when, got, want)
			}
		}
		wantTopics("at first", 1)

		// A timer has no principal, so the end of a session must match nothing anew.
		other := *join
		other.MemberID = "other"
		as[kmsg.Response](r, alice, &other)
		r.ok(r.task.Sleep(30 * time.Second))
		as[kmsg.Response](r, alice, join)
		r.create("later", 1, nil)
		r.ok(r.task.Sleep(30 * time.Second))
		wantTopics("after a member timed out", 1)

		r.grant(alice, right{acl.Describe, acl.Topic("hidden")})
		wantTopics("after a grant", 2)
		r.grant("User:bob", right{acl.Describe, theGroup}, right{acl.Describe, theTopic})
		described := as[*kmsg.ConsumerGroupDescribeResponse](r, "User:bob", naming(r, new(kmsg.ConsumerGroupDescribeRequest))).Groups[0]
		if described.ErrorCode != kerr.TopicAuthorizationFailed.Code || len(described.Members) > 0 || strings.Contains(*described.ErrorMessage, "hidden") {
			t.Errorf("a group with a hidden topic is described as %+v", described)
		}
	})
}

func TestADenialDoesNotTellWhetherATopicExists(t *testing.T) {
	t.Parallel()
	withACLs(t, nil, func(r *accessRig) {
		r.grant(alice, right{acl.All, theGroup}, right{acl.All, theTransaction}, right{acl.All, acl.Group("queue")})
		r.furnish()
		cases := slices.DeleteFunc(accessCases(r), func(c accessCase) bool {
			return !slices.ContainsFunc(c.needs, func(need right) bool { return need.resource == theTopic })
		})
		answers := func() (all []string) {
			for _, c := range cases {
				for _, api := range broker.APIs() {
					// These are the versions that name topics. An id is known only to those who were told it.
					if key := api.Key; key.Int16() == c.request.Key() && key != kmsg.ShareFetch && c.from < 12 {
						c.request.SetVersion(min(api.MaxVersion, cmp.Or(c.upTo, 9)))
						all = append(all, fmt.Sprintf("%s %q", key.Name(), as[kmsg.Response](r, alice, c.request).AppendTo(nil)))
					}
				}
			}
			return all
		}
		present := answers()
		r.do(&kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("t")}}})
		for i, absent := range answers() {
			if absent != present[i] {
				t.Errorf("with the topic: %s\nwithout it: %s", present[i], absent)
			}
		}
		if len(present) < 20 || r.node.Broker.Image().Topic("t") != nil {
			t.Errorf("%d answers were compared, or the topic was made again", len(present))
		}
	})
}

func TestACLsOutliveAPowerLoss(t *testing.T) {
	t.Parallel()
	withACLs(t, nil, func(r *accessRig) {
		kept, dropped := right{acl.Read, theTopic}.to(alice, acl.Allow), right{acl.Write, theTopic}.to(alice, acl.Allow)
		kept.Pattern.Kind, kept.Entry.Host = acl.Prefixed, "192.0.2.0/24"
		r.store(kept, dropped, kept)
		r.do(&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{dropped.Only().Deletion()}})
		r.node.PowerOff()
		r.restart()
		b, caller := r.node.Broker, conn.Caller{Principal: alice, Address: clientAddress}
		if b.Image().ACLs().Len() != 1 || b.Authorizer.Require(caller, "test", acl.Read, acl.Topic("two")) != nil || b.Authorizer.Require(caller, "test", acl.Write, theTopic) == nil {
			t.Errorf("after the restart there are %+v", as[*kmsg.DescribeACLsResponse](r, admin, everyACL()).Resources)
		}
	})
}

func TestWhoIsAboveACLs(t *testing.T) {
	t.Parallel()
	withACLs(t, map[string]string{"allow.everyone.if.no.acl.found": "true"}, func(r *accessRig) {
		r.store(right{acl.All, theTopic}.to(acl.Everyone, acl.Deny))
		for _, c := range []struct {
			caller   conn.Caller
			resource acl.Resource
			want     *kerr.Error
		}{
			{conn.Caller{Principal: admin}, theTopic, nil},
			{conn.Caller{Internal: true}, theTopic, nil},
			{conn.Caller{Principal: alice}, theTopic, kerr.TopicAuthorizationFailed},
			{conn.Caller{}, theTopic, kerr.TopicAuthorizationFailed},
			{conn.Caller{Principal: alice}, theGroup, nil},
		} {
			wantError(t, fmt.Sprint(c.caller, c.resource), r.node.Broker.Authorizer.Require(c.caller, "test", acl.Read, c.resource), c.want)
		}
	})
}

func TestDenialsAreLoggedWithinABound(t *testing.T) {
	t.Parallel()
	withACLs(t, nil, func(r *accessRig) {
		as[kmsg.Response](r, alice, new(kmsg.MetadataRequest))
		if strings.Contains(r.log.String(), "access denied") {
			t.Errorf("a listing logged %s", r.log)
		}
		as[kmsg.Response](r, alice, &kmsg.DescribeGroupsRequest{Groups: slices.Repeat([]string{"g"}, 1000)})
		r.store(right{acl.Read, theGroup}.to(alice, acl.Deny))
		r.ok(r.task.Sleep(time.Second))
		as[kmsg.Response](r, alice, &kmsg.HeartbeatRequest{Group: "g"})
		log := r.log.String()
		if strings.Count(log, "access denied") != 101 ||
			!strings.Contains(log, `principal=User:alice host=192.0.2.7 operation=DESCRIBE resource=GROUP:g request=DescribeGroups rule="no ACL allows it"`) ||
			!strings.Contains(log, `operation=READ, permissionType=DENY))" omitted_before=900`) {
			t.Errorf("the log is %s", log)
		}
	})
}

func TestTheLimitsOfACLs(t *testing.T) {
	t.Parallel()
	withACLs(t, nil, func(r *accessRig) {
		const perRequest = 10_000
		creating := func(first, count int) *kmsg.CreateACLsRequest {
			request := kmsg.NewPtrCreateACLsRequest()
			for i := range count {
				request.Creations = append(request.Creations, right{acl.Read, acl.Topic(strconv.Itoa(first + i))}.to(alice, acl.Allow).Creation())
			}
			return request
		}
		wantCode(t, "too many at once", as[*kmsg.CreateACLsResponse](r, admin, creating(0, perRequest+1)).Results[0].ErrorCode, kerr.InvalidRequest)
		if testing.Short() {
			return
		}
		for first := 0; first < meta.MaxACLs; first += perRequest {
			as[kmsg.Response](r, admin, creating(first, perRequest))
		}
		results := as[*kmsg.CreateACLsResponse](r, admin, creating(meta.MaxACLs-1, 2)).Results
		wantCode(t, "one that exists", results[0].ErrorCode, nil)
		wantCode(t, "one more", results[1].ErrorCode, kerr.PolicyViolation)

		all := kmsg.DeleteACLsRequestFilter{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}
		deleted := as[*kmsg.DeleteACLsResponse](r, admin, &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{all}})
		wantCode(t, "deleting all", deleted.Results[0].ErrorCode, kerr.InvalidRequest)
		if count := r.node.Broker.Image().ACLs().Len(); count != meta.MaxACLs {
			t.Errorf("there are %d ACLs", count)
		}
	})
}

// Kafka fails the whole request here, so the differential suite cannot show it.
func TestAShareSessionNamesAnUnknownTopic(t *testing.T) {
	t.Parallel()
	withACLs(t, nil, func(r *accessRig) {
		r.grant(alice, right{acl.Read, acl.Group("queue")})
		for _, principal := range []string{admin, alice} {
			fetch := shareFetchOf(r, 0)
			fetch.Topics[0].TopicID = [16]byte{1}
			wantCode(t, principal+" fetching", as[*kmsg.ShareFetchResponse](r, principal, fetch).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicID)
			acknowledge := naming(r, new(kmsg.ShareAcknowledgeRequest), func(req *kmsg.ShareAcknowledgeRequest) {
				req.GroupID, req.ShareSessionEpoch, req.Topics[0].TopicID = new("queue"), 1, [16]byte{1}
			})
			wantCode(t, principal+" acknowledging", as[*kmsg.ShareAcknowledgeResponse](r, principal, acknowledge).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicID)
		}
	})
}
