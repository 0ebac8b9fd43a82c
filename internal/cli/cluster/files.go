package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

const (
	topicsExample     = `{"version": 1, "topics": [{"topic": "orders"}]}`
	planExample       = `{"version": 1, "partitions": [{"topic": "orders", "partition": 0, "replicas": [1, 2, 3]}]}`
	partitionsExample = `{"partitions": [{"topic": "orders", "partition": 0}]}`

	anyDirectory = "any"
)

// file is any of the three. Its numbers are pointers, so that one that is missing or null is not taken for 0.
type file struct {
	Version    int          `json:"version"`
	Topics     []topicEntry `json:"topics,omitempty"`
	Partitions []entry      `json:"partitions"`
}

type topicEntry struct {
	Topic string `json:"topic"`
}

type entry struct {
	Topic       string   `json:"topic"`
	Partition   *int32   `json:"partition"`
	Replicas    []*int32 `json:"replicas"`
	Directories []string `json:"log_dirs"`
}

func readFile[T any](path, example string, interpret func(file) (T, error)) (result T, err error) {
	text, err := command.ReadText(path)
	if err != nil {
		return result, err
	}
	content := file{Version: 1}
	err = command.ParseJSON(text, &content)
	if err == nil && content.Version != 1 {
		err = fmt.Errorf("version is %d, and only 1 is known", content.Version)
	}
	if err == nil {
		result, err = interpret(content)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w; nothing was done. The file should look like %s", path, err, example)
	}
	return result, nil
}

func (f file) topics() (names []string, err error) {
	for i, each := range f.Topics {
		if each.Topic == "" {
			return nil, fmt.Errorf("entry %d of topics lacks a topic", i+1)
		}
		names = append(names, each.Topic)
	}
	if name, found := repeated(names); found {
		return nil, fmt.Errorf("topic %q is listed twice", name)
	} else if len(names) == 0 {
		return nil, errors.New("it lists no topics")
	}
	return names, nil
}

func (f file) partitions() (partitions []client.Partition, err error) {
	for i, each := range f.Partitions {
		if each.Topic == "" || each.Partition == nil {
			return nil, fmt.Errorf("entry %d of partitions lacks a topic or a partition", i+1)
		}
		partitions = append(partitions, client.Partition{Topic: each.Topic, Number: *each.Partition})
	}
	if partition, found := repeated(partitions); found {
		return nil, fmt.Errorf("%s is listed twice", partition)
	} else if len(partitions) == 0 {
		return nil, errors.New("it lists no partitions")
	}
	return partitions, nil
}

// plan has the nodes of each partition, of which the first is the preferred leader.
type plan map[client.Partition][]int32

func (f file) plan() (plan, error) {
	partitions, err := f.partitions()
	result := plan{}
	for i, partition := range partitions {
		replicas := f.Partitions[i].Replicas
		if len(replicas) == 0 || slices.Contains(replicas, nil) {
			return nil, fmt.Errorf("%s needs replicas, as a list of node ids", partition)
		}
		for _, node := range replicas {
			result[partition] = append(result[partition], *node)
		}
		if node, found := repeated(result[partition]); found {
			return nil, fmt.Errorf("%s has node %d twice among its replicas", partition, node)
		}
	}
	return result, err
}

func (f file) namesDirectories() bool {
	return slices.ContainsFunc(f.Partitions, func(each entry) bool {
		return slices.ContainsFunc(each.Directories, func(directory string) bool { return directory != anyDirectory })
	})
}

func (p plan) partitions() []client.Partition {
	return slices.SortedFunc(maps.Keys(p), client.Partition.Compare)
}

func (p plan) file() file {
	content := file{Version: 1}
	for _, partition := range p.partitions() {
		each := entry{Topic: partition.Topic, Partition: &partition.Number}
		for _, node := range p[partition] {
			each.Replicas, each.Directories = append(each.Replicas, &node), append(each.Directories, anyDirectory)
		}
		content.Partitions = append(content.Partitions, each)
	}
	return content
}

// String is the plan as a file, on one line.
func (p plan) String() string {
	text, _ := json.Marshal(p.file()) // it has only strings and numbers
	return string(text)
}

func repeated[T comparable](values []T) (value T, found bool) {
	seen := map[T]bool{}
	for _, value = range values {
		if seen[value] {
			return value, true
		}
		seen[value] = true
	}
	return value, false
}
