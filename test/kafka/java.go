// Package kafka runs the Apache Kafka that Weir is compared with: its broker,
// its command-line tools, and Java programs on its clients. It needs a JDK of
// version 17 or later and Maven, and no container.
package kafka

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/weirmq/weir/test/workspace"
)

// Classpath returns the Java classpath of Kafka's broker, tools, clients and
// Streams. The first call in a checkout has Maven fetch the jars of test/pom.xml.
func Classpath(ctx context.Context) (string, error) {
	return Jars(ctx, workspace.Path("test", "pom.xml"))
}

// Jars returns the classpath of a Maven project's dependencies, which it fetches once.
func Jars(ctx context.Context, pom string) (string, error) {
	content, err := os.ReadFile(filepath.Clean(pom))
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(content)
	jars, err := workspace.Cached(ctx, fmt.Sprintf("kafka-%x", digest[:6]), func(directory string) error {
		maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", pom,
			"dependency:copy-dependencies", "-DoutputDirectory="+directory, "-DmarkersDirectory="+directory)
		if output, err := maven.CombinedOutput(); err != nil {
			return fmt.Errorf("fetching Kafka's jars needs Maven, a JDK and Maven Central: %w\n%s", err, output)
		}
		return nil
	})
	return filepath.Join(jars, "*"), err
}

// Java returns an unstarted command that runs a main class, such as
// org.apache.kafka.tools.TopicCommand, or a single .java file, on Kafka's jars.
func Java(ctx context.Context, mainClass string, arguments ...string) (*exec.Cmd, error) {
	return JavaWith(ctx, nil, mainClass, arguments...)
}

// JavaWith is Java with more directories or jars on the classpath.
func JavaWith(ctx context.Context, extraClasspath []string, mainClass string, arguments ...string) (*exec.Cmd, error) {
	jars, err := Classpath(ctx)
	if err != nil {
		return nil, err
	}
	classpath := strings.Join(append([]string{jars}, extraClasspath...), string(os.PathListSeparator))
	return JavaOn(ctx, classpath, mainClass, arguments...), nil
}

// JavaOn is Java on a classpath of the caller's alone.
func JavaOn(ctx context.Context, classpath, mainClass string, arguments ...string) *exec.Cmd {
	// These processes live for seconds, so a quick start matters more than peak speed.
	flags := []string{
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms64m", "-Xmx1g",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dfile.encoding=UTF-8",
		"-cp", classpath, mainClass,
	}
	return exec.CommandContext(ctx, "java", append(flags, arguments...)...)
}
