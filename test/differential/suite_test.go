package differential

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/test/differential/probe"
	"github.com/weirmq/weir/test/kafka"
	"github.com/weirmq/weir/test/weirproc"
)

var (
	seeds       = flag.Int("seeds", 3, "random sequences of each kind")
	firstSeed   = flag.Int("first-seed", 1, "the seed of the first random sequence")
	soak        = flag.Bool("soak", false, "also play the scripts that take minutes")
	itself      = flag.Bool("itself", false, "compare Kafka with itself, to check that the scripts are repeatable")
	transcripts = flag.String("transcripts", "", "write every play to a file in this `directory`")
	update      = flag.Bool("update", false, "rewrite the generated parts of docs/compatibility.md")
)

// Kafka races with itself in ways that no request can observe or wait for. Weir
// plays once, and must give an answer that Kafka gives in one of several plays.
var kafkaAttempts = flag.Int("attempts", 3, "how often Kafka plays a script before a difference counts")

// Most of a play is waiting, so more run at once than there are cores.
const playsAtOnce = 6

// timedScripts must get some steps done before a timer of a second or two fires.
// A stalled machine can spoil either broker's play, so here Weir plays again too.
var timedScripts = []string{nameOf(abandonedGroup), nameOf(rebalanceTimeouts), nameOf(transactionTimeout), nameOf(lockExpiry)}

func fixedScripts() (scripts []probe.Script) {
	functions := slices.Concat(
		connectionScripts, produceScripts, fetchScripts, logScripts, topicScripts, metadataScripts, configScripts,
		groupScripts, rebalanceScripts, offsetScripts, consumerScripts,
		idempotenceScripts, transactionScripts, transactionOffsetScripts, transactionAdminScripts,
		shareGroupScripts, shareSessionScripts, shareRecordScripts, aclScripts, denialScripts, saslScripts,
	)
	if *soak {
		functions = append(functions, epochExhaustion)
	}
	for _, function := range functions {
		scripts = append(scripts, probe.Script{Name: nameOf(function), Run: function})
	}
	return scripts
}

func nameOf(function any) string {
	return strings.TrimPrefix(filepath.Ext(runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()), ".")
}

func TestAgainstKafka(t *testing.T) {
	t.Parallel()
	reference := openKafka(t, kafka.New(t).Addr())
	t.Run("plantedDifferences", func(t *testing.T) { testPlantedDifferences(t, reference) })
	candidate := reference
	if !*itself {
		candidate = open(t, startSecuredWeir(t).Addr())
	}
	run := newComparison(reference, candidate)
	scripts := append(fixedScripts(), randomScripts(*firstSeed, *seeds)...)
	run.playAll(t, scripts)
	if run.played == len(scripts) && !t.Failed() && !*itself {
		run.checkCoverage(t)
	}
}

func open(t *testing.T, address string) *probe.Broker {
	t.Helper()
	broker, err := probe.Open(address)
	if err != nil {
		t.Fatal(err)
	}
	return broker
}

func openKafka(t *testing.T, address string) *probe.Broker {
	t.Helper()
	broker := open(t, address)
	if err := broker.AllowLag(); err != nil {
		t.Fatal(err)
	}
	return broker
}

func startWeir(t *testing.T, flags ...string) *weirproc.Server {
	t.Helper()
	for _, setting := range slices.Concat(kafka.Settings(), kafka.AuthorizerSettings()) {
		flags = append(flags, "--set", setting)
	}
	return weirproc.Start(t, flags...)
}

// startSecuredWeir gives Weir the reference's second listener, and its user.
func startSecuredWeir(t *testing.T) *weirproc.Server {
	t.Helper()
	addresses, err := kafka.FreeAddresses(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	return startWeir(t, "--set", "listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://"+addresses[0], "--user", kafka.PlainUser+":"+kafka.PlainPassword)
}

// comparison plays scripts against two brokers, and notes what they exercised.
type comparison struct {
	reference, candidate *probe.Broker
	stage                probe.Stage

	mutex   sync.Mutex
	played  int
	called  map[probe.Call]bool
	excused map[*deliberate]bool
}

func newComparison(reference, candidate *probe.Broker) *comparison {
	return &comparison{
		reference: reference, candidate: candidate, stage: probe.NewStage(reference, candidate),
		called: map[probe.Call]bool{}, excused: map[*deliberate]bool{},
	}
}

func (c *comparison) playAll(t *testing.T, scripts []probe.Script) {
	t.Helper()
	queue := make(chan probe.Script)
	var players sync.WaitGroup
	for range playsAtOnce {
		players.Go(func() {
			for script := range queue {
				t.Run(script.Name, func(t *testing.T) {
					if problem := c.play(t, script); problem != "" {
						t.Error(problem)
					}
				})
			}
		})
	}
	for _, script := range scripts {
		queue <- script
	}
	close(queue)
	players.Wait()
}

// play returns a report of what went wrong, which is empty when the brokers agree.
func (c *comparison) play(t *testing.T, script probe.Script) (problem string) {
	t.Helper()
	var candidate func() probe.Transcript
	for attempt := range *kafkaAttempts {
		if attempt == 0 || slices.Contains(timedScripts, script.Name) {
			candidate = sync.OnceValue(func() probe.Transcript { return c.stage.Play(script, c.candidate) })
			go candidate()
		}
		reference := c.stage.Play(script, c.reference)
		save(t, script.Name+".kafka", reference)
		if problem = c.judge(script.Name, reference, candidate()); problem == "" {
			if attempt > 0 {
				t.Logf("the brokers agreed only at attempt %d", attempt+1)
			}
			break
		}
	}
	save(t, script.Name+".weir", candidate())
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.played++
	for _, step := range candidate().Steps {
		if step.Request != "" {
			c.called[step.Call] = true
		}
	}
	return problem
}

func save(t *testing.T, name string, transcript probe.Transcript) {
	t.Helper()
	if *transcripts == "" {
		return
	}
	if err := os.WriteFile(filepath.Join(*transcripts, name+".txt"), []byte(transcript.String()), 0o600); err != nil {
		t.Error(err)
	}
}

func (c *comparison) judge(script string, reference, candidate probe.Transcript) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	differences := slices.DeleteFunc(probe.Compare(reference, candidate), func(difference probe.Difference) bool {
		excuse := excuseFor(script, difference)
		c.excused[excuse] = true
		return excuse != nil && c.candidate != c.reference
	})
	problem := report(differences)
	if reference.Failure != nil {
		problem += fmt.Sprintf("the script failed on Kafka: %v\n", reference.Failure)
	}
	if candidate.Failure != nil {
		problem += fmt.Sprintf("the script failed on Weir: %v\n", candidate.Failure)
	}
	return problem
}

func (c *comparison) checkCoverage(t *testing.T) {
	t.Helper()
	for _, call := range uncalled(c.candidate.Versions, c.called) {
		t.Errorf("Weir advertises %s, which no script sends to both brokers", call)
	}
	c.checkDeliberateShown(t, false)
}

func (c *comparison) checkDeliberateShown(t *testing.T, acrossRestart bool) {
	t.Helper()
	for _, listed := range deliberateDifferences {
		played := listed.shownOnlyBy(restart) == acrossRestart && (*soak || !listed.shownOnlyBy(epochExhaustion))
		if played && !c.excused[listed] {
			t.Errorf("no script shows the deliberate difference %q any more; take it off the list", listed.topic)
		}
	}
}

func uncalled(advertised probe.Versions, called map[probe.Call]bool) (calls []string) {
	for key, served := range advertised {
		for version := served.Min; version <= served.Max; version++ {
			if call := (probe.Call{Key: key, Version: version}); !called[call] {
				calls = append(calls, call.String())
			}
		}
	}
	slices.Sort(calls)
	return calls
}

// report lists differences under their steps. One that recurs at the same line of
// script, as it does in a loop over versions, is shown once.
func report(differences []probe.Difference) string {
	const mostLines = 100
	var text strings.Builder
	shown, lastStep := map[[5]string]bool{}, -1
	for i, difference := range differences {
		key := [5]string{difference.Step.Position, difference.Step.Case, filepath.Ext(difference.Path), difference.Reference, difference.Candidate}
		if shown[key] && difference.Index != lastStep {
			continue
		}
		if shown[key] = true; len(shown) > mostLines {
			fmt.Fprintf(&text, "and %d more; -transcripts writes out both plays\n", len(differences)-i)
			break
		}
		if difference.Index != lastStep {
			lastStep = difference.Index
			fmt.Fprintf(&text, "step %d at %s\n", difference.Index, difference.Step.Title())
		}
		fmt.Fprintf(&text, "    %s: Kafka %s, Weir %s\n", difference.Path, difference.Reference, difference.Candidate)
	}
	return text.String()
}
