// Command release builds Weir's archives. `make release` runs it from the root of a clone, with
// platforms such as linux/amd64 as its arguments. The same commit and Go version give the same bytes.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "release: name at least one platform, such as linux/amd64")
		os.Exit(2)
	}
	for _, platform := range os.Args[1:] {
		archive, err := release(context.Background(), platform)
		if err != nil {
			fmt.Fprintf(os.Stderr, "release: %s: %v\n", platform, err)
			os.Exit(1)
		}
		fmt.Println(archive)
	}
}

// release writes one platform's archive and brings the checksums up to date, so a release can be built in several runs.
func release(ctx context.Context, platform string) (path string, err error) {
	system, architecture, ok := strings.Cut(platform, "/")
	if !ok || system == "" || architecture == "" {
		return "", errors.New("write a platform as OS/ARCH; `go tool dist list` has them")
	}
	to := target{system, architecture}
	built, err := to.build(ctx)
	if err != nil {
		return "", err
	}
	notices, noticesErr := to.notices(ctx)
	documents, documentsErr := readDocuments()
	if err := errors.Join(noticesErr, documentsErr); err != nil {
		return "", err
	}
	program := "weir"
	extension := ".tar.gz"
	pack := packTar
	if system == "windows" {
		program = "weir.exe"
		extension = ".zip"
		pack = packZip
	}
	name := strings.Join([]string{"weir", built.version, system, architecture}, "_")
	files := append([]file{{program, 0o755, built.content}, {"THIRD-PARTY-NOTICES", 0o644, notices}}, documents...)
	var archive bytes.Buffer
	if err := pack(&archive, name, built.committedAt, files); err != nil {
		return "", err
	}
	directory := filepath.Join("dist", built.version)
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return "", err
	}
	path = filepath.Join(directory, name+extension)
	if err := os.WriteFile(path, archive.Bytes(), 0o644); err != nil {
		return "", err
	}
	return path, writeChecksums(directory)
}

// readDocuments includes the manual, to which the README links.
func readDocuments() (files []file, err error) {
	clone := os.DirFS(".")
	pages, err := fs.Glob(clone, "docs/[a-z]*.*")
	if err != nil {
		return nil, err
	}
	for _, name := range append([]string{"LICENSE", "README.md", "CHANGELOG.md", "docs/README.md"}, pages...) {
		content, err := fs.ReadFile(clone, name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, content})
	}
	return files, nil
}

// writeChecksums lists every archive of a directory in the form that `sha256sum -c` reads.
func writeChecksums(directory string) error {
	archives, err := fs.Glob(os.DirFS(directory), "weir_*")
	if err != nil {
		return err
	}
	var sums []byte
	for _, name := range archives {
		if !strings.HasSuffix(name, ".tar.gz") && !strings.HasSuffix(name, ".zip") {
			continue // one that has been unpacked here
		}
		content, err := os.ReadFile(filepath.Join(directory, name))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return os.WriteFile(filepath.Join(directory, "SHA256SUMS"), sums, 0o644)
}
