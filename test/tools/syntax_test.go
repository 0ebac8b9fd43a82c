package tools

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// syntax runs command lines as people write them.
func syntax(t *testing.T, all lanes) {
	all.do(t, "topics -create -topic=@orders -partitions 010 --replication-factor=+1 -config min.insync.replicas=1", "^Created topic @orders.$")
	all.see(t, "topics -describe true --topic @orders stray -- --list", "PartitionCount: 10\t", sorted)
	all.see(t, "topics --list --topic @.* --delete-config retention.ms", `\A@orders\z`)
	all.see(t, "get-offsets -topic @orders -partitions 08,09 -time -2", `\A@orders:8:0\n@orders:9:0\z`)
	all.do(t, "configs -alter -entity-type=topics -entity-name @orders -add-config retention.ms=5000", "^Completed")
	all.see(t, "consumer-groups -list -state Dead -type", `\AGROUP TYPE STATE\z`, own)
	all.see(t, "transactions describe-p --top @orders --part=09 --b 1", "^ProducerId")
	all.see(t, "transactions find --topic @orders --max 15", "^Topic")
	all.see(t, "cluster list --include", "^ID", func(text string) string { return strings.Fields(text + " none")[0] })
	all.refuse(t, "topics --lis")
	all.refuse(t, "transactions desc --transactional-id x")
	all.refuse(t, "transactions list stray")
}

var (
	flagInHelp  = regexp.MustCompile(`(?m)^ {0,2}(?:-\w(?: \w+)?, )?--([a-z][-\w.]*)`)
	subcommands = map[string][]string{
		"transactions": {"list", "describe", "abort", "describe-producers", "find-hanging", "forceTerminateTransaction"},
	}
)

// everyFlag has each flag in the help of Kafka's tools taken, or refused for a reason of its own.
func everyFlag(t *testing.T, theirs, ours runner) {
	for _, tool := range slices.Sorted(maps.Keys(mainClasses)) {
		if tool == "cluster" {
			continue // its help ends the JVM that all the tools share
		}
		if tool == "metadata-quorum" {
			continue // weir has no such command
		}
		prefixes := [][]string{nil}
		for _, sub := range subcommands[tool] {
			prefixes = append(prefixes, []string{sub})
		}
		for _, prefix := range prefixes {
			help := theirs(t, tool, append(prefix, "--help")...)
			flags := flagInHelp.FindAllStringSubmatch(help.stdout+help.stderr, -1)
			if len(flags) == 0 {
				t.Errorf("%s %v has no flags in its help: %s", tool, prefix, help)
			}
			for _, flag := range flags {
				// The unknown flag at the end stops the command before it does anything.
				got := ours(t, tool, append(prefix, "-"+flag[1]+"=1", "--no-such-flag")...)
				if !strings.Contains(got.stderr, "unknown flag: --no-such-flag") && !strings.Contains(got.stderr, `invalid argument "1"`) {
					t.Errorf("%s %v -%s: %s", tool, prefix, flag[1], got)
				}
			}
		}
	}
}
