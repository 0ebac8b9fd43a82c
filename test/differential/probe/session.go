package probe

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Script is one conversation with a broker.
type Script struct {
	Name string
	Run  func(*Session)
}

// Stage is what the plays that are to be compared have in common.
type Stage struct {
	Versions Versions  // those that every broker serves
	Origin   time.Time // what scripts count record timestamps from
}

// NewStage returns a stage for comparing these brokers.
func NewStage(first *Broker, others ...*Broker) Stage {
	versions := first.Versions
	for _, other := range others {
		versions = versions.shared(other.Versions)
	}
	return Stage{Versions: versions, Origin: time.Now().Add(-2 * scriptedTimeSpan)}
}

// Session is one play of a script. It is also the script's first client.
type Session struct {
	*Client
	broker     *Broker
	stage      Stage
	names      *normaliser
	pinned     map[kmsg.Key]int16
	clients    []*Client
	heading    string
	transcript Transcript
}

// Play runs the script against the broker, in a new namespace.
func (stage Stage) Play(script Script, broker *Broker) (transcript Transcript) {
	// Namespaces have one length, so that sizes in bytes agree between plays.
	namespace := "d" + strings.ToLower(rand.Text()[:9]) + "-"
	session := &Session{
		broker: broker, stage: stage, pinned: map[kmsg.Key]int16{},
		names: newNormaliser(namespace, broker.Address, stage.Origin),
	}
	_, session.names.saslPort, _ = net.SplitHostPort(broker.SASLAddress)
	session.Client = session.Connect("main")
	defer func() {
		// A script that indexes a reply which lacks a row ends here too.
		if cause := recover(); cause != nil {
			session.transcript.Failure = fmt.Errorf("%s: %v", scriptPosition(), cause)
		}
		session.disconnectAll()
		transcript = session.transcript
	}()
	script.Run(session)
	return session.transcript
}

// Connect returns a client with a connection of its own and that client id.
func (s *Session) Connect(clientID string) *Client {
	client := &Client{session: s, id: clientID, address: s.broker.Address}
	s.clients = append(s.clients, client)
	return client
}

// Name puts the name of a topic, group or transaction into the play's namespace.
func (s *Session) Name(name string) string { return s.names.namespace + name }

// Timestamp returns a record timestamp that is the same in every play. Up to
// five minutes past the origin, replies show it exactly.
func (s *Session) Timestamp(afterOrigin time.Duration) int64 {
	return s.stage.Origin.Add(afterOrigin).UnixMilli()
}

// Case names the steps that follow, in reports and for deliberate differences.
func (s *Session) Case(format string, arguments ...any) {
	s.heading = fmt.Sprintf(format, arguments...)
}

// Note adds something that the script worked out to what is compared.
func (s *Session) Note(what string, value any) {
	s.record(Step{Facts: []Fact{{what, s.names.text(fmt.Sprint(value))}}})
}

// Failf ends the play as failed.
func (s *Session) Failf(format string, arguments ...any) {
	panic(fmt.Sprintf(format, arguments...))
}

// Range returns the versions of an API that every broker serves.
func (s *Session) Range(key kmsg.Key) Range {
	served, ok := s.stage.Versions[key]
	if !ok {
		s.Failf("%s is not served by both brokers", key.Name())
	}
	return served
}

// Version returns the version at which requests of an API are sent: the pinned
// one, or else the highest.
func (s *Session) Version(key kmsg.Key) int16 {
	if version, ok := s.pinned[key]; ok {
		return version
	}
	return s.Range(key).Max
}

// Pin sends every later request of an API at that version, served or not.
func (s *Session) Pin(key kmsg.Key, version int16) { s.pinned[key] = version }

// At runs steps with an API pinned, and then restores all pins.
func (s *Session) At(key kmsg.Key, version int16, steps func()) {
	before := maps.Clone(s.pinned)
	s.Pin(key, version)
	steps()
	s.pinned = before
}

// EachVersion runs steps at every version of an API.
func (s *Session) EachVersion(key kmsg.Key, steps func(version int16)) {
	served := s.Range(key)
	for version := served.Min; version <= served.Max; version++ {
		s.At(key, version, func() { steps(version) })
	}
}

// Restart restarts the broker, and returns once its coordinators have loaded.
func (s *Session) Restart() {
	if err := s.broker.Restart(); err != nil {
		s.Failf("restarting the broker: %v", err)
	}
	s.disconnectAll()
	s.awaitCoordinators()
}

func (s *Session) disconnectAll() {
	for _, client := range s.clients {
		client.Disconnect()
	}
}

func (s *Session) record(step Step) {
	step.Case, step.Position = s.heading, scriptPosition()
	s.transcript.Steps = append(s.transcript.Steps, step)
}

// scriptPosition returns the lines of script on the stack, outermost first.
func scriptPosition() string {
	const deepest = 48
	counters := make([]uintptr, deepest)
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters)])
	var positions []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasSuffix(frame.Function, "Stage.Play") {
			break
		}
		if strings.HasSuffix(frame.File, "_test.go") {
			positions = append(positions, fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line))
		}
	}
	slices.Reverse(positions)
	return strings.Join(positions, " > ")
}
