// Package ordered has the B-trees of github.com/tidwall/btree, behind interfaces.
//
// Go compiles a generic type's methods again in every package that can reach the type through a field. With
// the library's own types in the metadata and the coordinators, that is most of the time that Weir takes to build.
package ordered

import "github.com/tidwall/btree"

// Map keeps values in the order of their keys. It has no lock. A visit ends when its function returns false.
type Map[V any] interface {
	Len() int
	Get(key string) (value V, found bool)
	Set(key string, value V) (former V, wasPresent bool)
	Delete(key string) (former V, wasPresent bool)
	Min() (key string, value V, found bool)
	Keys() []string
	Values() []V
	Scan(visit func(key string, value V) bool)
	Ascend(from string, visit func(key string, value V) bool)
}

// NewMap returns an empty map.
func NewMap[V any]() Map[V] { return new(btree.Map[string, V]) }

// CopyMap takes constant time, as the two share what neither changes. It counts as a write to m.
func CopyMap[V any](m Map[V]) Map[V] { return m.(*btree.Map[string, V]).Copy() }

// GetByID is Get for a key of 16 bytes. Through the interface, the key would be allocated.
func GetByID[V any](m Map[V], id [16]byte) (value V, found bool) {
	return m.(*btree.Map[string, V]).Get(string(id[:]))
}

// Set keeps items in an order, and has at most one of those that are equal in it. It has no lock.
type Set[T any] interface {
	Len() int
	Get(like T) (item T, found bool)
	Set(item T) (former T, wasPresent bool)
	Delete(like T) (former T, wasPresent bool)
	Items() []T
	Scan(visit func(item T) bool)
	Ascend(from T, visit func(item T) bool)
	Descend(from T, visit func(item T) bool)
}

// NewSet returns an empty set.
func NewSet[T any](less func(a, b T) bool) Set[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// CopySet is CopyMap for a set.
func CopySet[T any](s Set[T]) Set[T] { return s.(*btree.BTreeG[T]).Copy() }
