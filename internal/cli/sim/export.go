package sim

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/base/textfile"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/playground"
)

// maxPageBytes is the size that an exported page promises to stay under.
const maxPageBytes = 300_000

func exportCommand() *cobra.Command {
	var chosen choice
	var all bool
	var path string
	cmd := &cobra.Command{
		Use: "export NAME|FILE", Short: "Write a scenario as one HTML file that plays with no server, or the library as a site",
		Example: `  weir sim export auto-commit-crash --out page.html
  weir sim export --all --out site`,
		Args: func(cmd *cobra.Command, arguments []string) error {
			if !all {
				return oneScenario(cmd, arguments)
			} else if len(arguments) > 0 || len(chosen.overrides) > 0 {
				return command.Usagef("--all writes the bundled scenarios as they are, so it takes no scenario and no --set")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, arguments []string) error {
			if all {
				return exportSite(output.For(cmd), chosen.seed, cmp.Or(path, "weir-playground"))
			}
			return exportPage(output.For(cmd), chosen, arguments[0], path)
		},
	}
	chosen.addFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "write every bundled scenario and an index, as a static site")
	cmd.Flags().StringVar(&path, "out", "", "write to `PATH`, replacing what is there (default NAME.html, or with --all the directory weir-playground)")
	return cmd
}

type exported struct {
	Path  string `json:"path"`
	Files int    `json:"files"`
	Bytes int    `json:"bytes"`
}

func exportPage(out output.Printer, chosen choice, name, path string) error {
	request := playground.Request{Scenario: name, Seed: chosen.seed, Set: chosen.overrides}
	if !slices.Contains(library.Names(), name) {
		data, err := readFile(name)
		if err != nil {
			return err
		} else if request.YAML, err = textfile.Decode(data); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		request.YAML = cmp.Or(request.YAML, "\n") // without any, the name would be a bundled scenario's
	}
	path = cmp.Or(path, strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))+".html")
	if source, err := os.Stat(name); err == nil && request.YAML != "" {
		if target, err := os.Stat(path); err == nil && os.SameFile(source, target) {
			return command.Usagef("the page would replace the scenario %s; choose another file with --out", name)
		}
	}
	run, err := playground.Play(request, nil)
	if err != nil {
		return err
	}
	page := httpapi.ExportPage(run)
	if err := os.WriteFile(path, page, 0o644); err != nil {
		return err
	} else if len(page) > maxPageBytes {
		out.Noticef("The page is over %d KB, as the run has %d events; fewer records would make it smaller.", maxPageBytes/1000, len(run.Trace.Events))
	}
	return out.Result(exported{path, 1, len(page)}, func() { out.Linef("Wrote %s (%d KB).", path, len(page)/1000) })
}

func exportSite(out output.Printer, seed uint64, directory string) error {
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return fmt.Errorf("%w; with --all, --out names a directory", err)
	}
	result := exported{Path: directory}
	if err := httpapi.ExportSite(seed, func(name string, content []byte) error {
		result.Files, result.Bytes = result.Files+1, result.Bytes+len(content)
		return os.WriteFile(filepath.Join(directory, name), content, 0o644)
	}); err != nil {
		return err
	}
	return out.Result(result, func() {
		out.Linef("Wrote %d files (%d KB). Open %s, or copy the directory to any web host.", result.Files, result.Bytes/1000, filepath.Join(directory, "index.html"))
	})
}
