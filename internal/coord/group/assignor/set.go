package assignor

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
)

// Partition is one partition of the topic with the given id.
type Partition struct {
	Topic [16]byte
	Index int32
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
}

// Set is partitions in order, without repeats. It is never changed in place.
type Set []Partition

// NewSet makes a Set, reusing the memory of partitions.
func NewSet(partitions []Partition) Set {
	slices.SortFunc(partitions, comparePartitions)
	return slices.Compact(partitions)
}

// AppendTopic appends some partitions of one topic, on the way to NewSet.
func AppendTopic(partitions []Partition, topic [16]byte, indexes []int32) []Partition {
	for _, index := range indexes {
		partitions = append(partitions, Partition{topic, index})
	}
	return partitions
}

// Has reports whether p is in s.
func (s Set) Has(p Partition) bool {
	_, found := slices.BinarySearchFunc(s, p, comparePartitions)
	return found
}

// Split returns the partitions that pass the test, and those that fail it.
func (s Set) Split(test func(Partition) bool) (pass, fail Set) {
	for _, p := range s {
		if test(p) {
			pass = append(pass, p)
		} else {
			fail = append(fail, p)
		}
	}
	return pass, fail
}

// Overlaps reports whether s and other have a partition in common.
func (s Set) Overlaps(other Set) bool { return slices.ContainsFunc(s, other.Has) }

// Within reports whether other has all of s.
func (s Set) Within(other Set) bool {
	return !slices.ContainsFunc(s, func(p Partition) bool { return !other.Has(p) })
}

// Union returns the partitions that are in either set.
func (s Set) Union(other Set) Set { return NewSet(slices.Concat(s, other)) }

// ByTopic yields each topic with its partitions' indexes, in a slice of their own.
func (s Set) ByTopic() iter.Seq2[[16]byte, []int32] {
	return func(yield func([16]byte, []int32) bool) {
		var indexes []int32
		for i, p := range s {
			indexes = append(indexes, p.Index)
			if i+1 < len(s) && s[i+1].Topic == p.Topic {
				continue
			}
			if !yield(p.Topic, indexes) {
				return
			}
			indexes = nil
		}
	}
}
