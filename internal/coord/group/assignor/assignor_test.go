package assignor

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

const seeds = 500

func topicID(i int) [16]byte { return [16]byte{byte(i >> 8), byte(i), 15: 1} }

func topicIndex(p Partition) int { return int(p.Topic[0])<<8 | int(p.Topic[1]) }

// randomGroup draws a group whose previous assignment is arbitrary: lopsided, with
// holes, and with partitions that are gone or no longer subscribed to.
func randomGroup(seed uint64, equalSubscriptions bool) ([]Topic, []Member) {
	random := rand.New(rand.NewPCG(seed, 0))
	topics := make([]Topic, 1+random.IntN(5))
	members := make([]Member, 1+random.IntN(8))
	previous := make([][]Partition, len(members))
	for i := range topics {
		topics[i] = Topic{topicID(i), 1 + random.Int32N(12)}
		for index := range topics[i].Partitions + 1 {
			if owner := random.IntN(1 + random.IntN(len(members)+2)); owner < len(members) {
				previous[owner] = append(previous[owner], Partition{topics[i].ID, index})
			}
		}
	}
	for i := range members {
		members[i] = Member{ID: fmt.Sprint("member-", i), Previous: NewSet(previous[i])}
		for topic := range topics {
			if equalSubscriptions || random.IntN(3) > 0 {
				members[i].Topics = append(members[i].Topics, topic)
			}
		}
	}
	return topics, members
}

func TestEverySubscribedPartitionGoesToOneSubscriber(t *testing.T) {
	for _, name := range []string{"uniform", "range"} {
		for seed := range uint64(seeds) {
			topics, members := randomGroup(seed, seed%4 == 0)
			var got, want []Partition
			for i, set := range Named(name)(topics, members) {
				for _, p := range set {
					if !slices.Contains(members[i].Topics, topicIndex(p)) {
						t.Fatalf("%s, seed %d: member %d got %v without subscribing", name, seed, i, p)
					}
				}
				got = append(got, set...)
				for _, topic := range members[i].Topics {
					for index := range topics[topic].Partitions {
						want = append(want, Partition{topics[topic].ID, index})
					}
				}
			}
			slices.SortFunc(got, comparePartitions)
			if !slices.Equal(got, NewSet(want)) {
				t.Fatalf("%s, seed %d: assigned %v", name, seed, got)
			}
		}
	}
}

func TestUniformIsBalancedAndThenStaysPut(t *testing.T) {
	for seed := range uint64(seeds) {
		topics, members := randomGroup(seed, seed%4 == 0)
		result := Uniform(topics, members)
		for owner, set := range result {
			members[owner].Previous = set
			for _, p := range set {
				for other := range members {
					if len(result[other])+2 <= len(set) && slices.Contains(members[other].Topics, topicIndex(p)) {
						t.Fatalf("seed %d: %v should move from member %d to %d", seed, p, owner, other)
					}
				}
			}
		}
		if again := Uniform(topics, members); !reflect.DeepEqual(again, result) {
			t.Fatalf("seed %d: an unchanged group was reassigned from %v to %v", seed, result, again)
		}
	}
}

func TestUniformMovesTheFewestPartitions(t *testing.T) {
	for seed := range uint64(seeds) {
		topics, members := randomGroup(seed, true)
		total, kept := 0, 0
		var had []int
		for i, set := range Uniform(topics, members) {
			stayed, _ := set.Split(members[i].Previous.Has)
			existing, _ := members[i].Previous.Split(func(p Partition) bool { return p.Index < topics[topicIndex(p)].Partitions })
			total, kept, had = total+len(set), kept+len(stayed), append(had, len(existing))
		}
		// At best, those who had the most get the places for one extra partition.
		slices.Sort(had)
		slices.Reverse(had)
		most := 0
		for i, count := range had {
			most += min(count, (total+len(members)-1-i)/len(members))
		}
		if kept != most {
			t.Fatalf("seed %d: %d partitions stayed, and %d could have", seed, kept, most)
		}
	}
}

func TestRangeGivesMatchingRunsWithStaticMembersFirst(t *testing.T) {
	topics := []Topic{{topicID(0), 7}, {topicID(1), 7}}
	both := []int{0, 1}
	result := Range(topics, []Member{
		{ID: "a", Topics: both}, {ID: "b", InstanceID: "second", Topics: both}, {ID: "c", InstanceID: "first", Topics: both},
	})
	for i, indexes := range [][]int32{{5, 6}, {3, 4}, {0, 1, 2}} {
		if want := AppendTopic(AppendTopic(nil, topicID(0), indexes), topicID(1), indexes); !slices.Equal(result[i], want) {
			t.Errorf("member %d got %v, want %v of both topics", i, result[i], indexes)
		}
	}
}

// BenchmarkUniform adds a member to a group of 1,000 with 10,000 partitions.
func BenchmarkUniform(b *testing.B) {
	for _, subscriptions := range []int{1, 10} {
		b.Run(fmt.Sprint("subscriptions=", subscriptions), func(b *testing.B) {
			topics := make([]Topic, 100)
			members := make([]Member, 1001)
			for topic := range topics {
				topics[topic] = Topic{topicID(topic), 100}
				for i := topic % subscriptions; i < len(members); i += subscriptions {
					members[i].Topics = append(members[i].Topics, topic)
				}
			}
			for i, set := range Uniform(topics, members[:1000]) {
				members[i].Previous = set
			}
			for b.Loop() {
				Uniform(topics, members)
			}
		})
	}
}
