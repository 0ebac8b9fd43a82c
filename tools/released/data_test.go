package released

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/storage/datadir"
)

var keep = flag.Bool("keep", false, "write the directories of the present format into testdata")

const drawnFile = "drawn.json"

// sample is an archive of one or more nodes' data directories, and how each of the nodes ended.
type sample struct {
	name    string
	endings []func(*memfs.FS) *memfs.FS
}

// powerCut keeps nothing that was not synced, so the last records are in the journal alone.
func powerCut(disk *memfs.FS) *memfs.FS { return disk.PowerLoss(0) }

var (
	killed  = sample{"killed.tar.gz", []func(*memfs.FS) *memfs.FS{(*memfs.FS).Kill}}
	samples = []sample{
		killed,
		{"power-cut.tar.gz", []func(*memfs.FS) *memfs.FS{powerCut}},
		{"cluster.tar.gz", []func(*memfs.FS) *memfs.FS{(*memfs.FS).Kill, powerCut, powerCut}},
	}
)

// keptFindings are those that only a format's writer made: to it, a tool's backward commit was a risk.
var keptFindings = map[int][]string{1: {"at-risk backward-commit archive codecs 2-4 certain"}}

func formatDir(format int) string { return filepath.Join("testdata", fmt.Sprint("format-", format)) }
func nodeDir(i int) string        { return fmt.Sprint("node-", i+1) }

func TestEveryKeptDirectoryOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= datadir.Format; format++ {
		for _, s := range samples {
			if testing.Short() && len(s.endings) > 1 {
				continue
			}
			kept := filepath.Join(formatDir(format), s.name)
			t.Run(kept, func(t *testing.T) { s.open(t, must(os.ReadFile(kept))(t), keptFindings[format]...) })
		}
	}
}

// TestKeepThisFormat is `make kept-data`. Without -keep it shows that the writer still works, and writes nothing.
func TestKeepThisFormat(t *testing.T) {
	t.Parallel()
	if !*keep {
		killed.open(t, killed.write(t))
		return
	}
	directory := formatDir(datadir.Format)
	if _, err := os.Stat(directory); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and released data is never written again; see testdata/README.md", directory)
	}
	archives := map[string][]byte{}
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			archives[s.name] = s.write(t)
			s.open(t, archives[s.name])
		})
	}
	if !t.Failed() {
		check(t, os.Mkdir(directory, 0o755))
		for name, archive := range archives {
			check(t, os.WriteFile(filepath.Join(directory, name), archive, 0o644))
		}
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	unpack(t, must(os.ReadFile(filepath.Join(formatDir(datadir.Format), killed.name)))(t), root)
	directory := filepath.Join(root, nodeDir(0))
	check(t, os.WriteFile(filepath.Join(directory, datadir.FormatFile), fmt.Appendln(nil, datadir.Format+1), 0o600))
	contents := func() (all []string) {
		check(t, filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
			if all = append(all, path); err == nil && !entry.IsDir() {
				all = append(all, string(must(os.ReadFile(path))(t)))
			}
			return err
		}))
		return all
	}
	before := contents()
	started, err := server.Start(t.Context(), server.Options{DataDir: directory, Listen: "127.0.0.1:0"})
	if err == nil {
		check(t, started.Close())
	}
	want := fmt.Sprintf("has format %d, and this Weir knows formats up to %d; run the newer Weir that wrote it", datadir.Format+1, datadir.Format)
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want an error that says it %s", err, want)
	}
	if !slices.Equal(contents(), before) {
		t.Error("the directory has changed")
	}
}

func (s sample) write(t *testing.T) []byte {
	r := newRig(t, writtenAt, len(s.endings), config.Assignment{Name: "log.cleaner.backoff.ms", Value: "10"})
	for i := range r.nodes {
		r.nodes[i].Disk = memfs.NewCrashable()
	}
	ids := r.writeEverything(func() {
		if last := len(r.nodes) - 1; last > 0 {
			r.nodes[last].Disk = memfs.NewCrashable() // so that its replicas are late ones, with logs copied from the leaders
		}
	})
	r.logLevel.Set(slog.LevelError + 1) // what the nodes say of their lost disks is no news
	var left []*memfs.FS
	for i, end := range s.endings {
		left = append(left, end(r.nodes[i].Disk.(*memfs.FS)))
	}
	_ = r.stop()

	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	add := func(name string, content []byte) {
		check(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content)), ModTime: writtenAt}))
		must(archive.Write(content))(t)
	}
	add(drawnFile, must(json.MarshalIndent(ids, "", "\t"))(t))
	for i, disk := range left {
		disk.Walk(func(name string, content []byte) { add(path.Join(nodeDir(i), name), content) })
	}
	check(t, errors.Join(archive.Close(), compressed.Close()))
	return packed.Bytes()
}

func unpack(t *testing.T, packed []byte, root string) (names []string) {
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(packed)))(t))
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		check(t, err)
		to := filepath.Join(root, must(filepath.Localize(header.Name))(t))
		check(t, os.MkdirAll(filepath.Dir(to), 0o750))
		check(t, os.WriteFile(to, must(io.ReadAll(archive))(t), 0o600))
		names = append(names, header.Name)
	}
	return names
}

// open starts brokers on a copy of the directories, on the real disk. Each node of a cluster has another address than it had.
// open takes the findings that the sample's writer made and the present one would not.
func (s sample) open(t *testing.T, packed []byte, olderFindings ...string) {
	root := t.TempDir()
	s.expectFiles(t, unpack(t, packed, root))
	var ids drawn
	check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(root, drawnFile)))(t), &ids))

	// With compaction at rest, a compacted log is one that was stored so.
	r := newRig(t, openedAt, len(s.endings), config.Assignment{Name: "log.cleaner.backoff.ms", Value: fmt.Sprint(longMillis)})
	for i := range r.nodes {
		r.nodes[i].DataDir = filepath.Join(root, nodeDir(i))
	}
	r.start()
	r.expectFindings(olderFindings)
	r.expectEverything(ids)

	check(t, r.stop())
	r.start()
	r.expectLedger()
	r.want("codecs, after another start", r.values("codecs", 5), "5:late", "6:new")
	check(t, r.stop())
}

// expectFiles keeps a sample from passing because it lacks a kind of file.
func (s sample) expectFiles(t *testing.T, names []string) {
	kinds := []string{
		`/weir\.format`, `/journal/\d+\.journal`, `/journal/synced`, `/metadata/\d+\.log`, `/audit/\d+\.log`, `/segments-0.*/0+6\.log`, `/segments-0.*\.index`,
		`/segments-0.*/0+4\.start`, `/compacted-0.*/\d+\.\d+\.log`, `/ledger-0.*\.txnindex`, `/ledger-0.*/checkpoint`, `/topics/.*/synced`,
	}
	if len(s.endings) > 1 {
		kinds = append(kinds, `/weir\.node`, `/copy-1/complete`)
	}
	for _, kind := range kinds {
		if !slices.ContainsFunc(names, regexp.MustCompile(kind+"$").MatchString) {
			t.Errorf("no file matches %s", kind)
		}
	}
}
