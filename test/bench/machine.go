//go:build linux

package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/test/bench/subject"
	reference "github.com/weirmq/weir/test/kafka"
)

// describeMachine names the hardware, and the versions of what ran on it.
func describeMachine() (string, error) {
	var system unix.Sysinfo_t
	var kernel unix.Utsname
	processors, processorErr := os.ReadFile("/proc/cpuinfo")
	java, javaErr := exec.CommandContext(context.Background(), "java", "-version").CombinedOutput()
	classpath, classpathErr := reference.Classpath(context.Background())
	jars, jarErr := filepath.Glob(classpath)
	peer, peerErr := buildinfo.ReadFile(subject.Binary("kfake"))
	if err := errors.Join(processorErr, javaErr, classpathErr, jarErr, peerErr, unix.Sysinfo(&system), unix.Uname(&kernel)); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores of %s and %.0f GiB, on Linux %s. Weir is built with Go %s. Apache Kafka is %s, on Java %s.\nfranz-go is %s, and kfake %s.\n",
		runtime.NumCPU(), find(`model name\s*: (.*)`, string(processors)), float64(system.Totalram)*float64(system.Unit)/(1<<30),
		find(`^([\d.]+)`, string(kernel.Release[:])), strings.TrimPrefix(runtime.Version(), "go"),
		find(`kafka-clients-([\d.]+)\.jar`, strings.Join(jars, " ")), find(`version "(.*?)"`, string(java)),
		find(`franz-go\t(\S+)`, peer.String()), find(`pkg/kfake\t(\S+)`, peer.String())), nil
}

func find(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return "unknown"
}
