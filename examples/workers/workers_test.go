package main

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/weirtest"
)

func TestJobsAreDoneRetriedOrDeadLettered(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic(jobsTopic, 1))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	working, stop := context.WithCancel(ctx)
	defer stop()
	var stdout, stderr bytes.Buffer
	status := make(chan int, 1)
	go func() { status <- run(working, []string{"-bootstrap-server", broker.Addr()}, &stdout, &stderr) }()

	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()), kgo.DefaultProduceTopic(jobsTopic))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	const doomed = `{"name":"doomed","fails":9}`
	jobs := []string{`{"name":"resize"}`, `{"name":"email","fails":1}`, doomed, "oops"}
	for _, job := range jobs {
		if err := client.ProduceSync(ctx, kgo.StringRecord(job)).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	for finished := int64(0); finished < int64(len(jobs)); time.Sleep(10 * time.Millisecond) {
		progress, err := kadm.NewClient(client).DescribeShareGroupOffsets(ctx, group)
		if err != nil {
			t.Fatal(err)
		}
		finished = progress[group].Offsets[jobsTopic][0].StartOffset
	}
	stop()
	if code := <-status; code != 0 || stderr.Len() > 0 {
		t.Errorf("exit status %d: %s", code, &stderr)
	}

	lines := strings.Split(strings.TrimSpace(regexp.MustCompile(`worker-\d: `).ReplaceAllString(stdout.String(), "")), "\n")
	want := []string{
		`"doomed" failed on attempt 1`, `"doomed" failed on attempt 2`, `"doomed" failed on attempt 3`, `"doomed" failed on attempt 4`, `"doomed" failed on attempt 5`,
		`"email" done on attempt 2`, `"email" failed on attempt 1`, `"resize" done on attempt 1`, `rejected offset 3, which is not a job`,
	}
	if slices.Sort(lines); !slices.Equal(lines, want) {
		t.Errorf("the workers printed:\n%s", &stdout)
	}
	client.AddConsumeTopics(lettersTopic)
	var letters []string
	for len(letters) < 2 && ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(record *kgo.Record) { letters = append(letters, string(record.Value)) })
	}
	if slices.Sort(letters); !slices.Equal(letters, []string{"oops", doomed}) {
		t.Errorf("the dead letters are %q", letters)
	}
}
