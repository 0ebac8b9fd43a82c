package franzgo

import (
	"regexp"
	"slices"
	"testing"
)

const deadlineExceeded = `context deadline exceeded$`

// shortDeadlines names the tests that give the broker 15 seconds or less, which a busy machine can miss,
// each with a pattern for what it then reports. No other test runs twice, and these for no other failure.
var shortDeadlines = map[string]string{
	"TestConsumeMaxDecompressBatchBytes":         `context deadline exceeded(, want ErrDecompressTooLarge)?$`,
	"TestDirectPartitionPurge":                   `^did not see expected values`,
	"TestHookPollStart":                          `^timed out waiting for records`,
	"TestIssue337":                               deadlineExceeded,
	"TestIssue648":                               deadlineExceeded + `|^did not see ErrUnknownTopicOrPartition`,
	"TestIssue769":                               `^expected record to fail within 3s`,
	"TestIssue831":                               `^still trying to produce after delay`,
	"TestIssueFetchLargerThanBrokerMaxReadBytes": `^did not get an error for a fetch response`,
	"TestPauseIssue489":                          `did not see partition \w+ even though it was not paused`,
	"TestShareGroupETL":                          deadlineExceeded,
}

// leastSeconds has the deadlines of those tests that report a prompt wrong answer in the same words as a late one.
var leastSeconds = map[string]float64{"TestIssue648": 4, "TestIssueFetchLargerThanBrokerMaxReadBytes": 10}

// reportLine is how package testing prints a message.
var reportLine = regexp.MustCompile(`(?m)^\s+\w+\.go:\d+: (.*)$`)

// remark matches what the suite logs that is no failure: its cleaning up, and the progress of TestShareGroupETL.
var remark = regexp.MustCompile(`^(FAILED TESTING -- NOT DELETING|deleting (topic|group)|phase 1a done|level \d (phase|rebalance) \d:|level 1: \d+ purely|level \d: \d+ unique keys,)`)

// onlyTimedOut tells whether a test of shortDeadlines reported a missed deadline, and nothing else.
func onlyTimedOut(name string, r result) bool {
	pattern, isNamed := shortDeadlines[name]
	reports := reportLine.FindAllSubmatch(r.output, -1)
	reports = slices.DeleteFunc(reports, func(report [][]byte) bool { return remark.Match(report[1]) })
	if !isNamed || r.action != "fail" || len(reports) == 0 || r.seconds < leastSeconds[name] {
		return false
	}
	timeout := regexp.MustCompile(pattern)
	for _, report := range reports {
		if !timeout.Match(report[1]) {
			return false
		}
	}
	return true
}

func TestOnlyANamedTestThatTimedOutRunsAgain(t *testing.T) {
	const (
		timeout = "    consumer_direct_test.go:58: unexpected error: context deadline exceeded\n"
		wrong   = "    consumer_direct_test.go:66: wrong value, got: bar\n"
		cleanUp = "    helpers_test.go:531: FAILED TESTING -- NOT DELETING TOPIC 1f\n"
	)
	for _, c := range []struct {
		about, name, action, output string
		want                        bool
	}{
		{"a timeout", "TestIssue337", "fail", timeout + cleanUp, true},
		{"a wrong result", "TestIssue337", "fail", wrong, false},
		{"a wrong result and then a timeout", "TestIssue337", "fail", wrong + timeout, false},
		{"a panic", "TestIssue337", "fail", "panic: runtime error\n" + cleanUp, false},
		{"a test that never ended", "TestIssue337", "run", timeout, false},
		{"a test that is not named", "TestTxnEtl", "fail", timeout, false},
	} {
		if got := onlyTimedOut(c.name, result{action: c.action, output: []byte(c.output)}); got != c.want {
			t.Errorf("%s: runs again is %v, want %v", c.about, got, c.want)
		}
	}
}

func TestAPromptFailureIsNoTimeoutWhateverItsWords(t *testing.T) {
	output := []byte("    consumer_direct_test.go:90: did not get an error for a fetch response larger than BrokerMaxReadBytes\n")
	for seconds, want := range map[float64]bool{0.4: false, 10.3: true} {
		if got := onlyTimedOut("TestIssueFetchLargerThanBrokerMaxReadBytes", result{"fail", seconds, output}); got != want {
			t.Errorf("after %v s: runs again is %v, want %v", seconds, got, want)
		}
	}
}
