package verify

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"

	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/verify"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Seconds  float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds float64       `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// junitFile has a test case for each run. An inconclusive run is an error, and a disturbance that was left out is skipped.
func junitFile(report *verify.Report) ([]byte, error) {
	class := "weir.verify." + string(report.Expect)
	suite := junitSuite{Name: "weir verify", Failures: report.Count(verify.Fail), Errors: report.Count(verify.Inconclusive), Skipped: len(report.LeftOut)}
	for _, run := range report.Runs {
		c := junitCase{
			Name: fmt.Sprintf("%s (seed %d)", run.Disturbance, run.Seed), Class: class, Seconds: run.Seconds,
			Output: output.EscapeText(strings.Join(run.Output, "\n")),
		}
		problem := &junitProblem{Message: output.EscapeName(run.Explanation), Type: string(run.Cause), Text: output.EscapeText(strings.Join(details(run), "\n"))}
		switch run.Verdict {
		case verify.Fail:
			c.Failure = problem
		case verify.Inconclusive:
			c.Error = problem
		}
		suite.Seconds = math.Round((suite.Seconds+run.Seconds)*100) / 100
		suite.Cases = append(suite.Cases, c)
	}
	for _, left := range report.LeftOut {
		suite.Cases = append(suite.Cases, junitCase{Name: left.Disturbance, Class: class, Skipped: &junitProblem{Message: left.Reason}})
	}
	if report.Verdict == verify.Inconclusive && suite.Errors == 0 {
		suite.Errors++
		suite.Cases = append(suite.Cases, junitCase{Name: "any disturbance", Class: class, Error: &junitProblem{Message: summary(report)}})
	}
	suite.Tests = len(suite.Cases)
	document, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	return []byte(xml.Header + string(document) + "\n"), err
}
