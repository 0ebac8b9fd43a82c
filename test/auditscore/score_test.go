package auditscore

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/auditscore/goservice"
	"github.com/weirmq/weir/test/fixture"
)

var (
	whole    = flag.Bool("whole", false, "run every cell, and print the table")
	wire     = flag.String("wire", "", "a directory that gets each cell's requests and findings")
	patience = flag.Duration("patience", fixture.Patience, "how long a cell waits for each of its steps")
)

// Without -whole, one in quickShare of the cells runs in which the service has a client id of its own.
const quickShare = 4

func TestMain(m *testing.M) {
	if os.Getenv(goServiceVariable) != "" {
		goservice.Main()
		return
	}
	fixture.Main(m)
}

func TestScore(t *testing.T) {
	var scores table
	t.Cleanup(func() {
		endSharedHosts()
		if *whole {
			fmt.Print(scores.markdown())
		}
	})
	// Clients take turns, so that the cells that run together do not all crowd one process.
	for column := range mostSituations() {
		for row, client := range clients {
			situations := situationsOf(client)
			if column >= len(situations) {
				continue
			}
			for _, company := range []string{"alone", "beside"} {
				beside := company == "beside"
				sharedID := beside || client.sharesItsID
				// Diagonals give each client some situations, and each situation some clients.
				if !*whole && (sharedID || (row+column)%quickShare != 0) {
					continue
				}
				t.Run(client.name+"/"+situations[column].name+"/"+company, func(t *testing.T) {
					t.Parallel()
					scores.add(client, sharedID, scoreCell(t, client, situations[column], beside))
				})
			}
		}
	}
}

func mostSituations() int {
	most := 0
	for _, client := range clients {
		most = max(most, len(situationsOf(client)))
	}
	return most
}

func scoreCell(t *testing.T, client client, situation situation, beside bool) tally {
	sharedID := beside || client.sharesItsID
	c := newCell(t, client, cmp.Or(situation.partitions, 2), beside)
	defer c.keepLog()
	situation.play(c)
	groups := []string{subjectGroup}
	if beside {
		groups = append(groups, neighbourGroup)
	}
	ends := c.finish(groups)
	report := c.report()
	findings := report.Findings

	total := tally{runs: 1}
	if len(report.BlindSpots) > 0 {
		total.runsBlind = 1
		if !sharedID {
			c.logf("FAULT blind spots")
			t.Errorf("the audit lost track of a service whose client id is its own: %s", report.BlindSpots)
		}
	}
	for _, group := range groups {
		truth := c.truthOf(group, ends)
		truth.sharedID = sharedID
		if group == subjectGroup {
			truth.demands = situation.demands
			truth.lossCause = c.lossCause
		}
		// A finding that names no group trips the gate too, and counts against the cell's own.
		own := slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return cmp.Or(f.Group, subjectGroup) != group })
		verdict := judge(truth, own)
		c.logf("%s scores %+v", group, verdict.tally)
		if unnamed := verdict.lost - verdict.lostNamed; sharedID && unnamed > 0 && !report.isBlindTo(c.prefix+group) {
			verdict.fault("%d lost records are in no finding, and the group has no blind spot", unnamed)
		}
		for _, fault := range verdict.faults {
			c.logf("FAULT %s: %s", group, fault)
			t.Errorf("%s: %s", group, fault)
		}
		total.add(verdict.tally)
	}
	if t.Failed() {
		t.Logf("the findings: %v", findings)
	}
	return total
}

// finish lets the groups catch up, and stops them. They have passed all records below the ends that it returns.
func (c *cell) finish(groups []string) []int64 {
	ends := slices.Clone(c.ends)
	for _, group := range groups {
		c.catchUp(group)
	}
	for _, i := range c.instances {
		if !i.hasEnded() {
			i.stop()
		}
	}
	return ends
}

// report is what the score uses of the audit's report.
type report struct {
	Findings   []finding   `json:"findings"`
	Total      int         `json:"total"`
	BlindSpots []blindSpot `json:"blind_spots"`
}

type blindSpot struct {
	Group       string `json:"group"`
	Explanation string `json:"explanation"`
}

func (r report) isBlindTo(group string) bool {
	return slices.ContainsFunc(r.BlindSpots, func(spot blindSpot) bool { return spot.Group == group })
}

func (c *cell) report() report {
	body := c.call(http.MethodGet, "audit", "")
	var report report
	fixture.Must(c.t, json.Unmarshal(body, &report))
	if report.Total != len(report.Findings) {
		c.t.Fatalf("the report has %d of %d findings", len(report.Findings), report.Total)
	}
	for i, f := range report.Findings {
		report.Findings[i].Group = strings.TrimPrefix(f.Group, c.prefix)
		c.logf("FINDING %v", f)
	}
	c.logf("REPORT %s", body)
	return report
}

func (c *cell) truthOf(group string, ends []int64) truth {
	truth := truth{group: group, handed: map[record]int{}, served: map[record]int{}, wentBack: map[int32]bool{}}
	committed := map[int32]int64{}
	for _, commit := range c.commitsOf(group) {
		if commit.Offset < committed[commit.Partition] {
			truth.wentBack[commit.Partition] = true
		}
		committed[commit.Partition] = commit.Offset
	}
	for partition, end := range ends {
		for offset := range max(end, committed[int32(partition)]) {
			r := record{Partition: int32(partition), Offset: offset}
			if group != subjectGroup || !c.history[r] {
				truth.owed = append(truth.owed, r)
			}
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, i := range c.instancesOf(group) {
		for r, times := range i.handed {
			truth.handed[r] += times
		}
		for r, times := range i.relay.Served() {
			truth.served[r] += times - i.peeked[r]
		}
	}
	return truth
}

// keepLog writes the cell's log where -wire says. Without that flag it prints the log of a failed cell.
func (c *cell) keepLog() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if *wire == "" {
		if c.t.Failed() {
			c.t.Log("\n" + c.log.String())
		}
		return
	}
	for _, i := range c.instances {
		if c.t.Failed() && i.host != nil && !i.hasEnded() {
			fmt.Fprintf(&c.log, "The process of %s printed:\n%s\n", i.name, i.host.Log())
		}
	}
	name := strings.ReplaceAll(strings.TrimPrefix(c.t.Name(), "TestScore/"), "/", ".") + ".txt"
	fixture.Must(c.t, os.MkdirAll(*wire, 0o750))
	fixture.Must(c.t, os.WriteFile(filepath.Join(*wire, name), []byte(c.log.String()), 0o600))
}
