package peer_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/testutil/simscript"
)

const failureTimeout = time.Second

// TestScripts runs testdata/*.txt. Package simscript describes the format and the common commands. These are added:
//
//	start A... [id=N] [cluster=NAME] [disk=N] [generation=N]
//	add A B [at=C]            has A keep a link to B, which it looks for at B's address or at C's
//	remove A B                ends A's link to B
//	introduce A cluster=NAME  changes what A says of itself
//	announce A generation=N   has A tell of a generation of its disk
//	disk A full|roomy         has A report the state of its disk
//	require A level=N         has A refuse the nodes that cannot follow a feature level
//	send A B WORD...          sends each word as a message
//	call A B METHOD [WORD]    calls echo, slow (2 s) or refuse, and prints the outcome when it comes; timeout=DURATION
//	connect A B               writes the lines below it to B's port, and prints the answer
//	status A...               prints what each knows of the others
func TestScripts(t *testing.T) {
	simscript.Run(t, func(script *simscript.Script) simscript.Commands {
		c := &cluster{Script: script, nodes: map[int32]*node{}}
		return simscript.Commands{
			"start": c.start, "add": c.add, "remove": c.remove, "introduce": c.introduce, "announce": c.announce,
			"disk": c.disk, "require": c.require, "send": c.send, "call": c.call, "connect": c.connect, "status": c.status,
		}
	})
}

type cluster struct {
	*simscript.Script
	nodes map[int32]*node
}

// node is a network's Handler, which prints all that it is told.
type node struct {
	script  *simscript.Script
	number  int32
	process *simhost.Process
	hello   peer.Hello
	network *peer.Network
}

func (n *node) Dialed(other int32)   { n.script.Printf(n.number, "dialed n%d", other) }
func (n *node) Accepted(other int32) { n.script.Printf(n.number, "accepted n%d", other) }

func (n *node) Receive(from int32, message []byte) {
	n.script.Printf(n.number, "received %q from n%d", message, from)
}

func (n *node) AliveChanged(other int32) {
	n.script.Printf(n.number, "n%d is %s", other, n.liveness(other))
}

func (n *node) ConditionChanged(other int32) {
	n.script.Printf(n.number, "n%d has the condition %d", other, n.network.Condition(other))
}

func (n *node) liveness(other int32) string {
	if n.network.Alive(other) {
		return "alive"
	}
	return "down"
}

func (n *node) Serve(t *sched.Task, from int32, method string, request []byte) ([]byte, error) {
	n.script.Printf(n.number, "serving %s(%s) for n%d", method, request, from)
	switch method {
	case "echo":
		return request, nil
	case "slow":
		return request, t.Sleep(2 * time.Second)
	case "refuse":
		return nil, errcode.New(kerr.NotController, "ask another node")
	}
	return nil, errors.New("there is no such method")
}

func (c *cluster) start(args simscript.Args) {
	for _, number := range args.Nodes() {
		n := &node{script: c.Script, number: number, process: c.Start(number)}
		n.hello = peer.Hello{
			Node: args.Number("id", number), Address: c.Address(number),
			Cluster: args.Text("cluster", ""), Disk: int64(args.Number("disk", 100+number)),
		}
		listener, err := n.process.Listen(simscript.Port)
		c.Must(err)
		n.network = peer.New(peer.Env{
			Scope: n.process.Scope(), Logger: c.Logger(number), Listener: listener, Dial: n.process.Dial,
			Timeout: failureTimeout, Handler: n, GenerationRose: new(sched.Signal),
		}, n.hello)
		n.network.NoteGeneration(n.hello.Disk, int64(args.Number("generation", 0)))
		n.network.Start()
		c.nodes[number] = n
	}
}

func (c *cluster) add(args simscript.Args) {
	other := args.Node(1)
	c.nodes[args.Node(0)].network.Add(peer.Address{ID: other, Address: c.Address(args.Number("at", other))})
}

func (c *cluster) remove(args simscript.Args) { c.nodes[args.Node(0)].network.Remove(args.Node(1)) }

func (c *cluster) introduce(args simscript.Args) {
	n := c.nodes[args.Node(0)]
	n.hello.Cluster = args.Text("cluster", "")
	n.network.Introduce(n.hello)
}

func (c *cluster) announce(args simscript.Args) {
	c.nodes[args.Node(0)].network.AnnounceGeneration(int64(args.Number("generation", 0)))
}

func (c *cluster) disk(args simscript.Args) {
	c.nodes[args.Node(0)].network.Report(peer.DiskFull, args.Words()[1] == "full")
}

func (c *cluster) require(args simscript.Args) {
	c.nodes[args.Node(0)].network.RequireLevel(int(args.Number("level", 1)))
}

func (c *cluster) send(args simscript.Args) {
	for _, word := range args.Words()[2:] {
		c.nodes[args.Node(0)].network.Send(args.Node(1), []byte(word))
	}
}

func (c *cluster) call(args simscript.Args) {
	from, to := args.Node(0), args.Node(1)
	method, request := args.Words()[2], strings.Join(args.Words()[3:], " ")
	timeout, err := time.ParseDuration(args.Text("timeout", "1m"))
	c.Must(err)
	c.Go(from, func(t *sched.Task) {
		response, err := c.nodes[from].network.Call(t, to, method, []byte(request), t.Now().Add(timeout))
		if err != nil {
			c.Printf(from, "%s(%s) failed with %s: %v", method, request, kerr.TypedErrorForCode(errcode.Of(err)).Message, err)
			return
		}
		c.Printf(from, "%s(%s) returned %q", method, request, response)
	})
}

// connect is a stranger at the port for nodes. JSON is sent as a greeting's frame, and any other text as it is.
func (c *cluster) connect(args simscript.Args) {
	const frameHeaderBytes = 5
	from := args.Node(0)
	data := []byte(args.Input)
	if strings.HasPrefix(args.Input, "{") {
		data = append([]byte{'W', 0, 0, byte(len(data) >> 8), byte(len(data))}, data...)
	}
	c.Do(from, func(t *sched.Task) {
		began := t.Now()
		conn, err := c.nodes[from].process.Dial(t, c.Address(args.Node(1)))
		c.Must(err)
		defer conn.Close()
		if len(data) > 0 {
			c.Must(conn.Write(t, data))
		}
		answer := make([]byte, 4096)
		size, err := conn.Read(t, answer)
		if errors.Is(err, io.EOF) {
			c.Printf(from, "closed after %v without an answer", t.Now().Sub(began).Round(time.Second))
			return
		}
		c.Must(err)
		c.Printf(from, "answer %s", answer[frameHeaderBytes:size])
	})
}

func (c *cluster) status(args simscript.Args) {
	for _, number := range args.Nodes() {
		n := c.nodes[number]
		if len(n.network.Nodes()) == 0 {
			c.Printf(number, "no links")
		}
		for _, other := range n.network.Nodes() {
			hello, isAlive := n.network.Greeting(other)
			relay, isRelayed := n.network.Relay(other)
			switch refusal := n.network.Refusal(other); {
			case isRelayed:
				c.Printf(number, "n%d is alive through n%d", other, relay)
			case isAlive:
				generation := n.network.Generations()[hello.Disk]
				c.Printf(number, "n%d is alive at %s: cluster=%q disk=%d generation=%d", other, hello.Address, hello.Cluster, hello.Disk, generation)
			case refusal != "":
				c.Printf(number, "n%d refuses: %s", other, refusal)
			default:
				c.Printf(number, "n%d is down", other)
			}
		}
	}
}
