//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/weirmq/weir/internal/freeport"
)

const nodeCount = 3

// cluster is three processes with default settings. Their ids are their indexes.
type cluster struct {
	binary, directory string
	addresses, peers  [nodeCount]string
	processes         [nodeCount]*exec.Cmd
}

// withCluster runs use against a new cluster. If that fails, the nodes' data and logs are left behind.
func withCluster(ctx context.Context, binary string, use func(*cluster) error) (err error) {
	c := &cluster{binary: binary}
	if c.directory, err = os.MkdirTemp("", "weir-bench-"); err != nil {
		return err
	}
	for id := range nodeCount {
		address, addressErr := freeport.Address()
		peer, peerErr := freeport.Address()
		c.addresses[id], c.peers[id], err = address, fmt.Sprint(id, "@", peer), errors.Join(err, addressErr, peerErr)
	}
	if err == nil {
		err = c.start(ctx, 0, 1, 2)
	}
	if err == nil {
		err = use(c)
	}
	for id := range nodeCount {
		_ = c.end(id, syscall.SIGKILL) // which it reports as a failure
	}
	if err != nil {
		return fmt.Errorf("%w; the nodes' logs are in %s", err, c.directory)
	}
	return os.RemoveAll(c.directory)
}

func (c *cluster) start(ctx context.Context, ids ...int) error {
	var outputs []*bufio.Reader
	for _, id := range ids {
		data := filepath.Join(c.directory, strconv.Itoa(id))
		log, err := os.OpenFile(filepath.Clean(data+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		process := exec.CommandContext(ctx, c.binary, "serve", "--http", "off", "--listen", c.addresses[id], "--data-dir", data,
			"--node-id", strconv.Itoa(id), "--peers", strings.Join(c.peers[:], ","))
		process.Stderr, process.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		output, err := process.StdoutPipe()
		if err := errors.Join(err, process.Start(), log.Close()); err != nil {
			return err
		}
		c.processes[id], outputs = process, append(outputs, bufio.NewReader(output))
	}
	for i, output := range outputs {
		if _, err := output.ReadString('\n'); err != nil {
			return fmt.Errorf("reading the ready line of node %d: %w", ids[i], err)
		}
	}
	return nil
}

// end sends a signal to a node, if it runs, and waits until it is gone.
func (c *cluster) end(id int, signal syscall.Signal) error {
	process := c.processes[id]
	if c.processes[id] = nil; process == nil {
		return nil
	}
	return errors.Join(process.Process.Signal(signal), process.Wait())
}

// cpuTime is what a node has used so far, in user and system mode.
func (c *cluster) cpuTime(id int) (time.Duration, error) {
	const tick, userField = 10 * time.Millisecond, 11 // counted from the field after the command's name
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.processes[id].Process.Pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	user, userErr := strconv.Atoi(fields[userField])
	system, systemErr := strconv.Atoi(fields[userField+1])
	return time.Duration(user+system) * tick, errors.Join(userErr, systemErr)
}
