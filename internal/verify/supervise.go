package verify

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/verify/process"
)

const (
	// maxFruitlessExits is how often in a row the application may exit with no record done in between.
	maxFruitlessExits = 5
	// disconnectLimit bounds the wait for a dead process's connections to close.
	disconnectLimit = 5 * time.Second
)

type processState int

const (
	running processState = iota
	frozen
	stopping
	gone
)

// ending is how an incarnation ended, in words that follow "the process".
type ending string

const (
	killed     ending = "was killed"
	terminated ending = "stopped on SIGTERM"
	overdue    ending = "was killed, as it did not stop on SIGTERM"
	exited     ending = "exited"
)

// incarnation is one start of the application's command. The watch's mutex guards it, but
// only the run's goroutine changes the fields of the first block, and may read them freely.
type incarnation struct {
	instance  int
	processes *process.Group
	state     processState
	// stopBy is when an incarnation that is stopping is killed.
	stopBy  time.Time
	ending  ending
	endedAt time.Time
	// ranToTheEnd marks an incarnation that was still running when the run was over.
	ranToTheEnd bool

	connected                                             bool
	joins, assignments, fetches, metadataRequests, served int
	protocols                                             map[string]event.GroupProtocol // by group
	// positions has the offset of its latest fetch in each partition of the input.
	positions map[int32]int64
	// resetting has the partitions in which it was told that there is no commit, until it fetches.
	resetting map[int32]bool
	// soughtCoordinatorAt is when it first asked for a group's coordinator.
	soughtCoordinatorAt time.Time
	// interruptedAt is when it last may have lost partitions.
	interruptedAt time.Time
	abortedAt     []time.Time
}

func (inc *incarnation) name() string { return "instance-" + strconv.Itoa(inc.instance) }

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
	inc := &incarnation{instance: instance, protocols: map[string]event.GroupProtocol{}, positions: map[int32]int64{}, resetting: map[int32]bool{}}
	r.mark("%s starts", inc.name())

	// Its first request must find it complete.
	r.mu.Lock()
	defer r.mu.Unlock()
	processes, err := process.Start(command)
	if err != nil {
		return &halt{CannotStart, fmt.Sprintf("The command cannot be started: %v.", err)}
	}
	inc.processes = processes
	r.current[instance] = inc
	r.incarnations = append(r.incarnations, inc)
	r.remember(time.Now(), inc, running)
	return nil
}

// mark puts a line of the run's own among the application's output.
func (r *run) mark(format string, values ...any) {
	_, _ = fmt.Fprintf(&r.output, "[weir verify, %s: %s]\n", r.clock(time.Now()), fmt.Sprintf(format, values...))
}

func (r *run) setState(inc *incarnation, state processState) {
	r.locked(func() {
		inc.state = state
		r.remember(time.Now(), inc, state)
	})
}

// terminate sends SIGTERM. Supervision sees to the rest.
func (r *run) terminate(inc *incarnation) {
	inc.stopBy = time.Now().Add(r.Grace)
	r.setState(inc, stopping)
	inc.processes.Terminate()
	inc.processes.Thaw()
}

// stop terminates an instance, and waits until it is gone.
func (r *run) stop(instance int) error {
	inc := r.current[instance]
	if inc == nil || inc.state == gone {
		return nil
	}
	r.terminate(inc)
	return r.awaitGone(inc)
}

func (r *run) awaitGone(inc *incarnation) error {
	_, err := r.awaitFor(r.Grace+time.Minute, wait{doing: "stopping", until: func() bool { return inc.state == gone }})
	return err
}

// supervise does what has fallen due: it restarts a process that has exited, kills one that
// is slow to stop, and fires the timeouts of those that are dead or frozen.
func (r *run) supervise() error {
	if r.node.disk.full() && !r.windingUp {
		return tooMuchData()
	}
	for _, inc := range r.current {
		var err error
		switch {
		case inc == nil:
		case inc.state == stopping && isClosed(inc.processes.Ended()):
			err = r.reap(inc, terminated)
		case inc.state == stopping && time.Now().After(inc.stopBy):
			r.note("%s did not stop within %v of SIGTERM, and was killed", inc.name(), r.Grace)
			err = r.reap(inc, overdue)
		case inc.state == running && isClosed(inc.processes.Exited()):
			err = r.restart(inc)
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

func (r *run) restart(inc *incarnation) error {
	if err := r.reap(inc, exited); err != nil {
		return err
	}
	if r.windingUp {
		return nil
	}
	progress := r.measureProgress()
	if progress > r.progressAtExit {
		r.fruitlessExits = 0
	}
	r.progressAtExit = progress
	r.fruitlessExits++
	if r.fruitlessExits >= maxFruitlessExits {
		return r.keepsExiting(inc)
	}
	r.restarts++
	r.note("%s ended by itself (%s), and was restarted", inc.name(), inc.processes.Status())
	return r.launch(inc.instance)
}

func (r *run) keepsExiting(inc *incarnation) error {
	status := inc.processes.Status()
	switch {
	case inc.instance == secondInstance:
		return &halt{KeepsExiting, fmt.Sprintf("A second instance ended %d times in a row (%s). Two may not be able to share a port, a directory or a transactional id.", maxFruitlessExits, status)}
	case !r.everConnected():
		return &halt{NeverConnected, fmt.Sprintf("The application ended %d times (%s) without connecting to the broker.", maxFruitlessExits, status)}
	}
	return &halt{KeepsExiting, fmt.Sprintf("The application ended %d times in a row (%s) with no record done in between.", maxFruitlessExits, status)}
}

func (r *run) everConnected() (connected bool) {
	r.locked(func() {
		for _, inc := range r.incarnations {
			connected = connected || inc.connected
		}
	})
	return connected
}

// reap kills what is left of an incarnation. It returns when the broker has dealt with the incarnation's last
// request, and has ended its sessions and transactions.
func (r *run) reap(inc *incarnation, how ending) error {
	at := time.Now()
	inc.processes.Close()
	r.locked(func() {
		inc.state = gone
		inc.ending = how
		inc.endedAt = at
		r.remember(at, inc, how)
		r.dropHoldsOf(inc)
	})
	r.mark("%s %s", inc.name(), how)
	for deadline := at.Add(disconnectLimit); r.isConnected(inc) && time.Now().Before(deadline); {
		if err := r.sleepUntilChange(); err != nil {
			return err
		}
	}
	r.escaped = r.escaped || r.isConnected(inc)
	return r.fireTimeouts()
}

func (r *run) isConnected(inc *incarnation) (connected bool) {
	r.locked(func() {
		for _, c := range r.connections {
			connected = connected || c.owner == inc && c.open
		}
	})
	return connected
}
