// Package simscript runs text scripts against numbered nodes on the simulated host, and compares
// what each command prints with the output that is recorded below it:
//
//	cut 1 2
//	----
//	ok
//
//	run 1s
//	----
//	n1: n2 is down
//
// The scripts are the files testdata/*.txt. `go test -rewrite` records their output anew.
// Time passes only in `run`, or in a command that has to wait. A test adds its own commands to these:
//
//	run DURATION     lets time pass
//	cut A B          holds what the two nodes send each other; with one-way, only what A sends
//	isolate A        cuts a node off from all others
//	heal             ends every cut
//	crash A...       cuts the power, which loses a part of what was not synced
//	pause A          stops a node as SIGSTOP does
//	resume A         lets it go on
package simscript

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
)

const (
	// MaxNode is the highest number of a node. The lowest is 1.
	MaxNode = 5
	// Port is where a node listens.
	Port = 9093
)

// Commands maps the first word of a script's line to what it does.
type Commands map[string]func(Args)

// Script is one run of one file.
type Script struct {
	*testing.T
	World *simhost.World

	task      *sched.Task
	processes [MaxNode + 1]*simhost.Process
	heals     []func()
	output    []line
}

type line struct {
	at   time.Duration
	node int32
	text string
}

// Run runs each script in a world of its own, with the commands that setUp returns.
func Run(t *testing.T, setUp func(*Script) Commands) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		delay := simhost.Delay{Min: time.Millisecond}
		s := &Script{T: t, World: simhost.New(simhost.Options{Seed: 1, Latency: delay, SyncTime: delay})}
		s.Must(s.World.Run(func(task *sched.Task) {
			s.task = task
			for node := int32(1); node <= MaxNode; node++ {
				s.Start(node).Kill() // which gives it its address
			}
			commands := setUp(s)
			datadriven.RunTest(t, path, func(_ *testing.T, data *datadriven.TestData) string {
				s.execute(commands, Args{data, s})
				return s.takeOutput()
			})
		}))
	})
}

func (s *Script) execute(commands Commands, args Args) {
	switch args.Cmd {
	case "run":
		duration, err := time.ParseDuration(args.Words()[0])
		s.Must(err)
		s.Must(s.task.Sleep(duration))
	case "cut":
		s.cut(args.Node(0), args.Node(1), args.HasArg("one-way"))
	case "isolate":
		for other := int32(1); other <= MaxNode; other++ {
			if other != args.Node(0) {
				s.cut(args.Node(0), other, false)
			}
		}
	case "heal":
		for _, heal := range s.heals {
			heal()
		}
		s.heals = nil
	case "crash":
		for _, node := range args.Nodes() {
			s.processes[node].PowerOff()
		}
		s.Must(s.task.Sleep(time.Nanosecond)) // their tasks end meanwhile, so that none prints in the name of a later process
	case "pause":
		s.processes[args.Node(0)].Pause()
	case "resume":
		s.processes[args.Node(0)].Resume()
	default:
		if commands[args.Cmd] == nil {
			args.Fatalf(s.T, "there is no command %q", args.Cmd)
		}
		commands[args.Cmd](args)
	}
}

func (s *Script) cut(from, to int32, oneWay bool) {
	s.heals = append(s.heals, s.World.Cut(s.processes[from].IP(), s.processes[to].IP()))
	if !oneWay {
		s.cut(to, from, true)
	}
}

// takeOutput orders the lines of one instant by node, so that they do not depend on which task ran first.
func (s *Script) takeOutput() string {
	slices.SortStableFunc(s.output, func(a, b line) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.node, b.node))
	})
	var out strings.Builder
	for _, l := range s.output {
		fmt.Fprintf(&out, "n%d: %s\n", l.node, l.text)
	}
	s.output = nil
	return cmp.Or(out.String(), "ok\n")
}

// Must ends the script if there is an error.
func (s *Script) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Start returns a new process for a node that is down.
func (s *Script) Start(node int32) *simhost.Process {
	s.processes[node] = s.World.Start(fmt.Sprint("n", node))
	return s.processes[node]
}

// IsUp tells whether a node has been started, and has not crashed since.
func (s *Script) IsUp(node int32) bool { return !s.processes[node].Dead() }

// Address is where a node listens, whether it is up or not.
func (s *Script) Address(node int32) string {
	return netip.AddrPortFrom(s.processes[node].IP(), Port).String()
}

// Go runs work as a task of a node, while the script goes on.
func (s *Script) Go(node int32, work func(*sched.Task)) { s.processes[node].Go("command", work) }

// Do runs work as a task of a node, and waits for it.
func (s *Script) Do(node int32, work func(*sched.Task)) {
	var done sched.Signal
	s.Go(node, func(t *sched.Task) {
		work(t)
		done.Notify()
	})
	s.Must(s.task.Wait(&done, s.task.Now().Add(time.Minute)))
}

// Printf adds a line to the output of the command under way, unless the node is down.
func (s *Script) Printf(node int32, format string, values ...any) {
	if s.IsUp(node) {
		s.output = append(s.output, line{s.World.Elapsed(), node, fmt.Sprintf(format, values...)})
	}
}

// Logger prints a node's warnings and errors.
func (s *Script) Logger(node int32) *slog.Logger {
	dropTime := func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attribute
	}
	return slog.New(slog.NewTextHandler(logWriter{s, node}, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: dropTime}))
}

type logWriter struct {
	script *Script
	node   int32
}

func (w logWriter) Write(entry []byte) (int, error) {
	w.script.Printf(w.node, "%s", strings.TrimSpace(string(entry)))
	return len(entry), nil
}

// Args is the rest of a command's line: plain words, and options written as key=value.
type Args struct {
	*datadriven.TestData
	script *Script
}

// Words returns the plain words.
func (a Args) Words() []string {
	var words []string
	for _, argument := range a.CmdArgs {
		if len(argument.Vals) == 0 {
			words = append(words, argument.Key)
		}
	}
	return words
}

// Node returns a plain word, counted from 0, as the number of a node.
func (a Args) Node(i int) int32 { return a.number(a.Words()[i]) }

// Nodes returns all the plain words as numbers of nodes.
func (a Args) Nodes() []int32 { return a.numbers(a.Words()) }

// NodesOf returns the nodes of an option such as voters=(1,2,3), or none if it is absent.
func (a Args) NodesOf(key string) []int32 { return a.numbers(a.values(key)) }

// Text returns an option's value, or fallback if it is absent.
func (a Args) Text(key, fallback string) string {
	return cmp.Or(strings.Join(a.values(key), ","), fallback)
}

// Number returns an option's value, or fallback if it is absent.
func (a Args) Number(key string, fallback int32) int32 {
	return a.number(a.Text(key, fmt.Sprint(fallback)))
}

func (a Args) values(key string) []string {
	for _, argument := range a.CmdArgs {
		if argument.Key == key {
			return argument.Vals
		}
	}
	return nil
}

func (a Args) numbers(words []string) []int32 {
	var numbers []int32
	for _, word := range words {
		numbers = append(numbers, a.number(word))
	}
	return numbers
}

func (a Args) number(word string) int32 {
	number, err := strconv.ParseInt(word, 10, 32)
	if err != nil {
		a.Fatalf(a.script.T, "%v", err)
	}
	return int32(number)
}
