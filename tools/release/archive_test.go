package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
	"time"
)

// test/install unpacks and runs a tar archive. No test there can run a Windows binary.
func TestAZipHoldsItsFilesInOneDirectory(t *testing.T) {
	var packed bytes.Buffer
	committedAt := time.Date(2026, 3, 4, 5, 6, 8, 0, time.UTC)
	if err := packZip(&packed, "weir_v1", committedAt, []file{{"weir.exe", 0o755, []byte("MZ")}, {"docs/go.md", 0o644, []byte("# Go")}}); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"weir_v1/weir.exe": "MZ", "weir_v1/docs/go.md": "# Go"} {
		if got, err := fs.ReadFile(archive, name); err != nil || string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
	if program := archive.File[0]; program.Mode() != 0o755 || !program.Modified.Equal(committedAt) {
		t.Errorf("%s has mode %v and time %v", program.Name, program.Mode(), program.Modified)
	}
}
