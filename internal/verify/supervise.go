package verify

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/verify/process"
)

const (
	// maxFruitlessExits is how often in a row the application may exit with no record done in between.
	maxFruitlessExits = 5
	// disconnectLimit bounds the wait for a dead process's connections to close.
	disconnectLimit = 5 * time.Second
)

type lifeState int

const (
	running lifeState = iota
	frozen
	stopping
	gone
)

// ending is how a life ended, in words that follow "the process".
type ending string

const (
	killed     ending = "was killed"
	terminated ending = "stopped on SIGTERM"
	overdue    ending = "was killed, as it did not stop on SIGTERM"
	exited     ending = "exited"
)

// life is one start of the application's command. The watch's mutex guards it, but
// only the run's goroutine changes the fields of the first block, and may read them freely.
type life struct {
	instance  int
	processes *process.Group
	state     lifeState
	// stopBy is when a life that is stopping is killed.
	stopBy  time.Time
	ending  ending
	endedAt time.Time
	// sawTheEnd marks a life that was still running when the run was over.
	sawTheEnd bool

	connected                                             bool
	joins, assignments, fetches, metadataRequests, served int
	protocols                                             map[string]event.GroupProtocol // by group
	// positions has the offset of its latest fetch in each partition of the input.
	positions map[int32]int64
	// resetting has the partitions in which it was told that there is no commit, until it fetches.
	resetting map[int32]bool
	// interruptedAt is when it last may have lost partitions.
	interruptedAt time.Time
	abortedAt     []time.Time
}

func (l *life) name() string { return "instance-" + strconv.Itoa(l.instance) }

// expand replaces the placeholders in a command or a path.
func (r *run) expand(text string, listener, instance int) string {
	return strings.NewReplacer(
		"{bootstrap}", r.node.addresses[listener], "{url}", r.url(), "{dir}", r.dir, "{instance}", strconv.Itoa(instance),
	).Replace(text)
}

func (r *run) url() string { return "http://" + r.node.options.HTTP }

func (r *run) environment(listener, instance int) []string {
	bootstrap := r.node.addresses[listener]
	return []string{
		"WEIR_BOOTSTRAP_SERVER=" + bootstrap, "KAFKA_BOOTSTRAP_SERVERS=" + bootstrap, "SPRING_KAFKA_BOOTSTRAP_SERVERS=" + bootstrap,
		"WEIR_URL=" + r.url(), "WEIR_RUN_DIR=" + r.dir, "WEIR_INSTANCE=" + strconv.Itoa(instance),
	}
}

// shellCommand prepares a command of the user's that is not the application.
func (r *run) shellCommand(line string, instance int) process.Command {
	return process.Command{Shell: r.expand(line, tools, instance), Env: r.environment(tools, instance)}
}

// launch starts an instance of the application.
func (r *run) launch(instance int) error {
	command := process.Command{Env: r.environment(instance, instance), Stdout: &r.output}
	for _, word := range r.Command {
		command.Args = append(command.Args, r.expand(word, instance, instance))
	}
	l := &life{instance: instance, protocols: map[string]event.GroupProtocol{}, positions: map[int32]int64{}, resetting: map[int32]bool{}}
	r.mark("%s starts", l.name())

	// Its first request must find it complete.
	r.mu.Lock()
	defer r.mu.Unlock()
	processes, err := process.Start(command)
	if err != nil {
		return &halt{CannotStart, fmt.Sprintf("The command cannot be started: %v.", err)}
	}
	l.processes = processes
	r.current[instance] = l
	r.lives = append(r.lives, l)
	r.remember(time.Now(), l, running)
	return nil
}

// mark puts a line of the run's own among the application's output.
func (r *run) mark(format string, values ...any) {
	_, _ = fmt.Fprintf(&r.output, "[weir verify, %s: %s]\n", r.clock(time.Now()), fmt.Sprintf(format, values...))
}

func (r *run) setState(l *life, state lifeState) {
	r.locked(func() {
		l.state = state
		r.remember(time.Now(), l, state)
	})
}

// terminate sends SIGTERM. Supervision sees to the rest.
func (r *run) terminate(l *life) {
	l.stopBy = time.Now().Add(r.Grace)
	r.setState(l, stopping)
	l.processes.Terminate()
	l.processes.Thaw()
}

// stop terminates an instance, and waits until it is gone.
func (r *run) stop(instance int) error {
	l := r.current[instance]
	if l == nil || l.state == gone {
		return nil
	}
	r.terminate(l)
	return r.awaitGone(l)
}

func (r *run) awaitGone(l *life) error {
	_, err := r.awaitFor(r.Grace+time.Minute, wait{doing: "stopping", until: func() bool { return l.state == gone }})
	return err
}

// supervise does what has fallen due: it restarts a process that has exited, kills one that
// is slow to stop, and fires the timeouts of those that are dead or frozen.
func (r *run) supervise() error {
	if r.node.disk.full() && !r.over {
		return tooMuchData()
	}
	for _, l := range r.current {
		var err error
		switch {
		case l == nil:
		case l.state == stopping && isClosed(l.processes.Ended()):
			err = r.bury(l, terminated)
		case l.state == stopping && time.Now().After(l.stopBy):
			r.note("%s did not stop within %v of SIGTERM, and was killed", l.name(), r.Grace)
			err = r.bury(l, overdue)
		case l.state == running && isClosed(l.processes.Exited()):
			err = r.restart(l)
		}
		if err != nil {
			return err
		}
	}
	return r.fireTimeouts()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (r *run) restart(l *life) error {
	if err := r.bury(l, exited); err != nil {
		return err
	}
	if r.over {
		return nil
	}
	progress := r.measureProgress()
	if progress > r.progressAtExit {
		r.fruitlessExits = 0
	}
	r.progressAtExit = progress
	r.fruitlessExits++
	if r.fruitlessExits >= maxFruitlessExits {
		return r.keepsExiting(l)
	}
	r.restarts++
	r.note("%s ended by itself (%s), and was restarted", l.name(), l.processes.Status())
	return r.launch(l.instance)
}

func (r *run) keepsExiting(l *life) error {
	status := l.processes.Status()
	switch {
	case l.instance == secondInstance:
		return &halt{KeepsExiting, fmt.Sprintf("A second instance ended %d times in a row (%s). Two may not be able to share a port, a directory or a transactional id.", maxFruitlessExits, status)}
	case !r.everConnected():
		return &halt{NeverConnected, fmt.Sprintf("The application ended %d times (%s) without connecting to the broker.", maxFruitlessExits, status)}
	}
	return &halt{KeepsExiting, fmt.Sprintf("The application ended %d times in a row (%s) with no record done in between.", maxFruitlessExits, status)}
}

func (r *run) everConnected() (connected bool) {
	r.locked(func() {
		for _, l := range r.lives {
			connected = connected || l.connected
		}
	})
	return connected
}

// bury kills what is left of a life. It returns when the broker has dealt with the life's last
// request, and has ended its sessions and transactions.
func (r *run) bury(l *life, how ending) error {
	at := time.Now()
	l.processes.Close()
	r.locked(func() {
		l.state = gone
		l.ending = how
		l.endedAt = at
		r.remember(at, l, how)
		r.dropHoldsOf(l)
	})
	r.mark("%s %s", l.name(), how)
	for deadline := at.Add(disconnectLimit); r.isConnected(l) && time.Now().Before(deadline); {
		if err := r.nap(); err != nil {
			return err
		}
	}
	r.escaped = r.escaped || r.isConnected(l)
	return r.fireTimeouts()
}

func (r *run) isConnected(l *life) (connected bool) {
	r.locked(func() {
		for _, c := range r.connections {
			connected = connected || c.owner == l && c.open
		}
	})
	return connected
}
