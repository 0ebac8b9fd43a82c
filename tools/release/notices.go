package main

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// preactLicense is kept here because the pages' bundles are committed, and a release needs no Node.
//
//go:embed preact-license.txt
var preactLicense string

var licenseName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-.](txt|md|mit|apache|bsd))?$`)

// notices has the licenses of all that is linked into the binary. A module without one fails the release.
func (to target) notices(ctx context.Context) ([]byte, error) {
	texts := map[string]string{"Preact, in the web pages": preactLicense}
	goRoot, err := to.runGo(ctx, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	if err := gatherLicenses(texts, "Go", goRoot, "."); err != nil {
		return nil, err
	}
	const format = "{{with .Module}}{{if not .Main}}{{.Path}}\t{{.Version}}\t{{.Dir}}\t{{$.ImportPath}}{{end}}{{end}}"
	packages, err := to.runGo(ctx, "list", "-deps", "-f", format, mainPackage)
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(packages, "\n") {
		fields := strings.Split(line, "\t")
		module := fields[0]
		version := fields[1]
		root := fields[2]
		importPath := fields[3]
		if err := gatherLicenses(texts, module+" "+version, root, path.Join(".", strings.TrimPrefix(importPath, module))); err != nil {
			return nil, err
		}
	}
	notices := []byte("Weir's binary includes the following software.\n")
	for _, title := range slices.Sorted(maps.Keys(texts)) {
		notices = fmt.Appendf(notices, "\n===== %s =====\n\n%s\n", title, strings.TrimSpace(texts[title]))
	}
	return notices, nil
}

// gatherLicenses looks in a package's directory and each one above it, since a module may hold code from elsewhere.
func gatherLicenses(texts map[string]string, module, root, directory string) error {
	found := false
	for ; ; directory = path.Dir(directory) {
		entries, err := os.ReadDir(filepath.Join(root, directory))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.IsDir() || !licenseName.MatchString(entry.Name()) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(root, directory, entry.Name()))
			if err != nil {
				return err
			}
			texts[module+": "+path.Join(directory, entry.Name())], found = string(text), true
		}
		if directory == "." {
			break
		}
	}
	if !found {
		return fmt.Errorf("%s has no license file in %s; find out whether it may be distributed", module, root)
	}
	return nil
}
