package acl_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/security/acl"
)

var (
	here  = netip.MustParseAddr("192.0.2.7")
	alice = acl.Subject{Principal: "User:alice", Address: here}
)

func binding(kind kmsg.ACLResourcePatternType, name, principal, host string, operation acl.Operation, permission kmsg.ACLPermissionType) acl.Binding {
	return acl.Binding{
		Pattern: acl.Pattern{Resource: acl.Topic(name), Kind: kind},
		Entry:   acl.Entry{Principal: principal, Host: host, Operation: operation, Permission: permission},
	}
}

func policyOf(bindings ...acl.Binding) acl.Policy {
	policy := acl.Policy{ACLs: acl.NewSet()}
	for _, each := range bindings {
		policy.ACLs.Add(each)
	}
	return policy
}

func TestOnlyAllowingImpliesOperations(t *testing.T) {
	for held, implied := range map[acl.Operation]int32{
		acl.Read: 1 << acl.Describe, acl.Write: 1 << acl.Describe, acl.Delete: 1 << acl.Describe, acl.Alter: 1 << acl.Describe,
		acl.AlterConfigs: 1 << acl.DescribeConfigs, acl.Create: 0, acl.Describe: 0, acl.DescribeConfigs: 0,
	} {
		allowed := policyOf(binding(acl.Literal, "t", alice.Principal, "*", held, acl.Allow))
		if got := allowed.Operations(alice, acl.Topic("t")); got != 1<<held|implied {
			t.Errorf("allowing %s gives %b", held, got)
		}
		denied := policyOf(binding(acl.Literal, "*", acl.Everyone, "*", acl.All, acl.Allow), binding(acl.Literal, "t", alice.Principal, "*", held, acl.Deny))
		if lost := denied.Operations(alice, acl.Topic("other")) ^ denied.Operations(alice, acl.Topic("t")); lost != 1<<held {
			t.Errorf("denying %s takes %b", held, lost)
		}
	}
}

func TestHosts(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"192.0.2.7", "192.0.2.7"}: true, {"192.0.2.7", "192.0.2.8"}: false, {"192.0.2.7", "::ffff:192.0.2.7"}: true,
		{"0:0:0:0:0:0:0:1", "::1"}: true, {"fe80::1", "fe80::1%eth0"}: true, {"localhost", "127.0.0.1"}: false,
		{"192.0.2.9/24", "192.0.2.7"}: true, {"192.0.3.0/24", "192.0.2.7"}: false, {"2001:db8::/32", "2001:db8::5"}: true,
	} {
		policy := policyOf(binding(acl.Literal, "t", alice.Principal, pair[0], acl.Read, acl.Allow))
		if got := policy.Decide(acl.Subject{Principal: alice.Principal, Address: netip.MustParseAddr(pair[1])}, acl.Read, acl.Topic("t")); got.Allowed != want {
			t.Errorf("an ACL for %s and a client at %s: allowed is %t", pair[0], pair[1], got.Allowed)
		}
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// TestTheIndexAgreesWithAScan uses a tiny alphabet, so that patterns often begin one another.
func TestTheIndexAgreesWithAScan(t *testing.T) {
	names := []string{"*", "a", "b", "aa", "ab", "ba", "a*", "aab", "aba", "abb", "abab"}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		bindings := make([]acl.Binding, random.IntN(8))
		for i := range bindings {
			bindings[i] = binding(pick(random, acl.Literal, acl.Prefixed), pick(random, names...), pick(random, alice.Principal, "User:bob", acl.Everyone),
				pick(random, "*", here.String(), "192.0.2.8"), pick(random, acl.Write, acl.Read, acl.All), pick(random, acl.Allow, acl.Allow, acl.Deny))
			bindings[i].Pattern.Type = pick(random, kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId)
		}
		policy := policyOf(bindings...)
		policy.AllowWithoutACLs = seed%4 == 0
		some := false
		for _, stem := range names {
			for _, name := range []string{stem, stem + "z", "z"} {
				want := scan(bindings, name, policy.AllowWithoutACLs)
				if got := policy.Decide(alice, acl.Write, acl.Group(name)).Allowed; got != want {
					t.Fatalf("seed %d: %q is allowed: %t, by %v", seed, name, got, bindings)
				}
				some = some || want
			}
		}
		if got := policy.AllowsSome(alice, acl.Write, kmsg.ACLResourceTypeGroup); got != some {
			t.Fatalf("seed %d: some group is allowed: %t, by %v", seed, got, bindings)
		}
	}
}

// scan decides whether alice may write to a group by reading every ACL.
func scan(bindings []acl.Binding, name string, allowWithoutACLs bool) bool {
	covering := acl.Filter{
		Type: kmsg.ACLResourceTypeGroup, Name: &name, Kind: kmsg.ACLResourcePatternTypeMatch, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny,
	}
	covered, said := false, map[kmsg.ACLPermissionType]bool{}
	for _, each := range bindings {
		if entry := each.Entry; covering.Matches(each) {
			covered = true
			said[entry.Permission] = said[entry.Permission] || entry.Principal != "User:bob" && entry.Host != "192.0.2.8" && entry.Operation != acl.Read
		}
	}
	return said[acl.Allow] && !said[acl.Deny] || !covered && allowWithoutACLs
}

func TestACopyIsApart(t *testing.T) {
	first, second := binding(acl.Literal, "a", alice.Principal, "*", acl.Read, acl.Allow), binding(acl.Literal, "b", alice.Principal, "*", acl.Read, acl.Allow)
	original := policyOf(first).ACLs
	changed := original.Copy()
	changed.Remove(first)
	changed.Add(second)
	if !original.Has(first) || original.Has(second) || changed.Has(first) || !slices.Equal(slices.Collect(changed.Matching(second.Only())), []acl.Binding{second}) {
		t.Error("the sets share a change")
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, count := range []int{100, 100_000} {
		policy := policyOf()
		for i := range count {
			kind := []kmsg.ACLResourcePatternType{acl.Literal, acl.Prefixed}[i%2]
			policy.ACLs.Add(binding(kind, fmt.Sprintf("team-%d.", i/10), fmt.Sprintf("User:service-%d", i), "*", acl.Write, acl.Allow))
		}
		b.Run(fmt.Sprint(count, "-ACLs"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !policy.Decide(acl.Subject{Principal: "User:service-51", Address: here}, acl.Write, acl.Topic("team-5.orders")).Allowed {
					b.Fatal("denied")
				}
			}
		})
	}
}
