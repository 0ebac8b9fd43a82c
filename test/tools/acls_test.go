package tools

import (
	"strings"
	"testing"
)

// anyOrder is sorted for lists of ACLs, where Kafka's tool indents whichever comes first.
func anyOrder(text string) string { return sorted(strings.ReplaceAll(text, " \t", "\t")) }

// acls leaves alone the ACLs on *, which other tests keep on the same Kafka.
func acls(t *testing.T, all lanes) {
	const denial = "--deny-principal User:@eve --deny-host 10.0.0.1 --operation DescribeConfigs --topic @orders"
	all.do(t, "acls --add "+denial, "^ \t.principal=User:@eve, host=10.0.0.1, operation=DESCRIBE_CONFIGS, permissionType=DENY.$")
	all.see(t, "acls --list --topic @orders", "^Current ACLs for resource .ResourcePattern.resourceType=TOPIC, name=@orders, patternType=LITERAL..:$")
	all.do(t, "acls --add "+denial, "already exists.$")
	all.do(t, "acls --add --allow-principal User:@shop --producer --idempotent --topic @orders --transactional-id @shop", "IDEMPOTENT_WRITE", anyOrder)
	all.do(t, "acls --add --allow-principal User:@shop --consumer --topic @ --group @ --resource-pattern-type prefixed", "GROUP.*PREFIXED", anyOrder)
	all.do(t, "acls --add --allow-principal User:@shop --transactional-id @shop --operation TwoPhaseCommit", "TWO_PHASE_COMMIT")
	all.see(t, "acls --list --principal User:@shop", "TWO_PHASE_COMMIT", anyOrder)
	all.see(t, "acls --list --principal User:@shop --topic @orders --resource-pattern-type match", "PREFIXED", anyOrder)
	all.refuse(t, "acls --add --allow-principal User:@shop --group @ --operation Write")
	all.refuse(t, "acls --add --allow-principal shop --topic @orders")

	all.do(t, "acls --remove --force --allow-principal User:@shop --producer --idempotent --topic @orders", `\A\z`)
	all.see(t, "acls --list --topic @orders", `:\n.*DENY.\z`)
	all.do(t, "acls --remove --force --topic @orders --topic @ --group @ --transactional-id @shop --resource-pattern-type any", `\A\z`)
	all.see(t, "acls --list --principal User:@shop", "\\AACLs for principal .User:@shop.\\z")
}
