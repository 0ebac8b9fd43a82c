package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the settings reference from the table")

const (
	referencePath   = "../../docs/configuration.md"
	referenceMarker = "<!-- The rest is generated: go test ./internal/config -run Reference -update -->\n"
)

func TestReferenceIsFresh(t *testing.T) {
	data, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	prose, got, found := strings.Cut(strings.ReplaceAll(string(data), "\r\n", "\n"), referenceMarker)
	if !found {
		t.Fatalf("%s lacks the line %s", referencePath, referenceMarker)
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(prose+referenceMarker+reference()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(got, reference()); diff != "" {
		t.Errorf("%s is stale; run go test ./internal/config -run Reference -update\n%s", referencePath, diff)
	}
}

func reference() string {
	// A broker setting that only gives topics or groups a default is shown in their row.
	shownElsewhere := map[string]bool{}
	for _, d := range table {
		shownElsewhere[d.Broker] = true
	}
	var page strings.Builder
	for _, section := range []struct {
		title    string
		scope    Scope
		noEffect bool
	}{
		{"## Broker settings\n\nA *dynamic* one can change at run time. The defaults for topics and groups are in the tables below this one.", Broker, false},
		{"## Topic settings\n\nThe broker setting gives the default for every topic.", Topic, false},
		{"## Group settings\n\nThe broker setting gives the default for every group.", Group, false},
		{"## Topic settings that have no effect\n\nThey are checked, stored and described, because tools and Kafka Streams set them.", Topic, true},
		{"## Group settings that have no effect", Group, true},
		{"## Broker settings that have no effect\n\nSo has any other of Kafka's that is not on this page.", Broker, true},
	} {
		var rows []string
		for _, d := range Definitions(section.scope) {
			if d.NoEffect == section.noEffect && (d.scope != Broker || !shownElsewhere[d.Name]) {
				rows = append(rows, referenceRow(d))
			}
		}
		if len(rows) == 0 {
			continue
		}
		heading := "| Setting | Default | Values | Meaning |\n|---|---|---|---|"
		if section.scope != Broker {
			heading = "| Setting | Broker setting | Default | Values | Meaning |\n|---|---|---|---|---|"
		}
		fmt.Fprintf(&page, "\n%s\n\n%s\n%s\n", section.title, heading, strings.Join(rows, "\n"))
	}
	return page.String()
}

func referenceRow(d *Definition) string {
	code := func(text string) string {
		if text == "" {
			return ""
		}
		return "`" + text + "`"
	}
	name, broker, values := code(d.Name), code(d.Broker), d.kind.allowed
	if d.Dynamic && d.scope == Broker {
		name += " *dynamic*"
	} else if d.Dynamic && d.Broker != "" {
		broker += " *dynamic*"
	}
	if d.AtLeast != "" {
		values += ", at least " + code(d.AtLeast)
	}
	if d.AtMost != "" {
		values += ", at most " + code(d.AtMost)
	}
	if d.scope != Broker {
		name += " | " + broker
	}
	return "| " + strings.Join([]string{name, code(d.Default), values, d.Doc}, " | ") + " |"
}
