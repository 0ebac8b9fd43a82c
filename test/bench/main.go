//go:build linux

// Command bench measures Weir beside Apache Kafka, kfake and the machine's floor. Run it with `make bench`;
// docs/performance.md has the method.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
	"github.com/weirmq/weir/test/workspace"
)

const suiteTimeout, defaultWarmUp = 20 * time.Minute, 25 * time.Second

var (
	only     = flag.String("suites", "", "the suites to run, with commas between; all if empty")
	rounds   = flag.Int("rounds", 5, "timed rounds of each load")
	warmUp   = flag.Duration("warm-up", defaultWarmUp, "the longest that Kafka runs a load untimed; for the first load of a suite, this long for each node")
	loads    = flag.String("loads", "", "run only the loads whose title matches this pattern")
	without  = flag.String("without", "", "the brokers to leave out, as for a profile, with commas between: Kafka, kfake, floor")
	baseline = flag.String("baseline", "", "another build of weir, which gets a column beside this one in the suites unsynced, synced and three-nodes")
	publish  = flag.Bool("publish", false, "write the latest whole run of each suite to docs/benchmarks.md, and draw its chart")
	sizes    = flag.String("partitions", defaultSizes, "the sizes of the clusters in the suite many-partitions, with commas between")

	loadPattern *regexp.Regexp
)

// suite fills one table.
type suite struct {
	name, title string
	run         func(context.Context, *report.Table) error
	targets     []report.Target
}

var suites = []suite{start, unsynced, synced, threeNodes, stored, scale, failover, crowded, audit, tracing, proxying}

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	if loadPattern, err = regexp.Compile(*loads); err != nil {
		return fmt.Errorf("-loads: %w", err)
	} else if *rounds < 1 {
		return fmt.Errorf("-rounds is %d, and must be at least 1", *rounds)
	} else if *warmUp <= 0 {
		return fmt.Errorf("-warm-up is %s, and must be more than 0", *warmUp)
	}
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
	}
	chosen := names
	if *only != "" {
		chosen = strings.Split(*only, ",")
	}
	for _, name := range chosen {
		if index := slices.Index(names, name); index >= 0 {
			err = suites[index].measure(ctx)
		} else if name != "none" {
			err = fmt.Errorf("there is no such suite; choose from %s and none", strings.Join(names, ", "))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if *publish {
		return rewritePage()
	}
	return nil
}

func (s suite) samplesPath() string { return subject.Binary(s.name + ".json") }

func (s suite) measure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, suiteTimeout)
	defer cancel()
	log.Print(s.title)
	var table report.Table
	err := s.run(ctx, &table)
	targets := s.targets
	if *sizes != defaultSizes {
		targets = slices.DeleteFunc(slices.Clone(targets), func(target report.Target) bool { return !slices.Contains(table.Columns, target.Own.Column) })
	}
	if *without != "" {
		targets = nil // they compare with the other brokers
	}
	fmt.Printf("\n## %s\n\n%s\n", s.title, table.Markdown(targets))
	if err != nil || *without != "" || *loads != "" || *sizes != defaultSizes || *baseline != "" || *warmUp != defaultWarmUp {
		return err
	}
	samples, err := json.Marshal(table)
	if err != nil {
		return err
	}
	return os.WriteFile(s.samplesPath(), samples, 0o600)
}

func rewritePage() error {
	path := workspace.Path("docs", "benchmarks.md")
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page, sections := string(content), []report.Section(nil)
	for _, s := range suites {
		var table report.Table
		samples, err := os.ReadFile(s.samplesPath())
		if err == nil {
			err = json.Unmarshal(samples, &table)
		}
		if err == nil {
			page, err = report.Replace(page, s.name, table.Markdown(s.targets))
		}
		if err != nil {
			return fmt.Errorf("publishing the suite %s: %w", s.name, err)
		}
		section := report.Section{Title: s.title}
		for _, target := range s.targets {
			section.Verdicts = append(section.Verdicts, table.Judge(target))
		}
		sections = append(sections, section)
	}
	machine, err := describeMachine()
	if err == nil {
		page, err = report.Replace(page, "machine", machine)
	}
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		return err
	}
	return os.WriteFile(workspace.Path("docs", "performance.svg"), []byte(report.Chart(sections)), 0o600)
}
