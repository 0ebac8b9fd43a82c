package deleterecords

import (
	"errors"
	"fmt"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

const fileExample = `{"partitions": [{"topic": "orders", "partition": 0, "offset": 100}], "version": 1}`

// The fields are pointers so that one left out is refused, and not taken for partition 0 or offset 0.
type offsetFile struct {
	Version    *int `json:"version"`
	Partitions []struct {
		Topic     *string `json:"topic"`
		Partition *int32  `json:"partition"`
		Offset    *int64  `json:"offset"`
	} `json:"partitions"`
}

func parseFile(text string) (map[client.Partition]int64, error) {
	var file offsetFile
	if err := command.ParseJSON(text, &file); err != nil {
		return nil, err
	}
	if file.Version != nil && *file.Version != 1 {
		return nil, fmt.Errorf("version is %d, and only 1 is known", *file.Version)
	}
	if len(file.Partitions) == 0 {
		return nil, errors.New("it lists no partitions")
	}
	offsets := map[client.Partition]int64{}
	for i, entry := range file.Partitions {
		if entry.Topic == nil || entry.Partition == nil || entry.Offset == nil {
			return nil, fmt.Errorf("entry %d of partitions lacks a topic, partition or offset", i+1)
		}
		partition := client.Partition{Topic: *entry.Topic, Number: *entry.Partition}
		if _, repeated := offsets[partition]; repeated {
			return nil, fmt.Errorf("%s is listed twice", partition)
		}
		offsets[partition] = *entry.Offset
	}
	return offsets, nil
}
