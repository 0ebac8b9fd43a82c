// Package harness is what the benchmarks share: a broker process, and a table of results.
package harness

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// Process is a running `weir serve`.
type Process struct {
	Address string
	PID     int
	Started time.Time
}

// Serve runs use against a new broker, kills it, and returns the CPU time that it took.
func Serve(ctx context.Context, binary string, flags []string, use func(Process) error) (time.Duration, error) {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	broker := exec.CommandContext(ctx, binary, append([]string{"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, flags...)...)
	var brokerLog strings.Builder
	broker.Stderr = &brokerLog
	stdout, err := broker.StdoutPipe()
	if err != nil {
		return 0, err
	}
	p := Process{Started: time.Now()}
	if err := broker.Start(); err != nil {
		return 0, err
	}
	p.PID = broker.Process.Pid
	var httpAddress string
	if _, err = fmt.Fscanf(bufio.NewReader(stdout), "weir ready kafka=%s http=%s\n", &p.Address, &httpAddress); err != nil {
		err = fmt.Errorf("reading the ready line: %w", err)
	} else {
		err = use(p)
	}
	kill()
	if ended := broker.Wait(); err != nil {
		return 0, fmt.Errorf("%w\nthe broker ended (%w) with this log:\n%s", err, ended, &brokerLog)
	}
	return broker.ProcessState.UserTime() + broker.ProcessState.SystemTime(), nil
}

// Row is the samples of one measure.
type Row struct {
	Title  string
	Values []float64
}

// Print writes the median and the spread of each row to standard output.
func Print(rows ...Row) error {
	fmt.Printf("%s/%s, %d CPUs, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\truns\tmedian\t10th percentile\t90th percentile")
	for _, row := range rows {
		if len(row.Values) == 0 {
			fmt.Fprintln(table, row.Title+"\t0\t-\t-\t-")
			continue
		}
		values := slices.Sorted(slices.Values(row.Values))
		percentile := func(p int) float64 { return values[((len(values)-1)*p+50)/100] }
		fmt.Fprintf(table, "%s\t%d\t%.1f\t%.1f\t%.1f\n", row.Title, len(values), percentile(50), percentile(10), percentile(90))
	}
	return table.Flush()
}

// Millis is d as a row's value.
func Millis(d time.Duration) float64 { return d.Seconds() * 1000 }
