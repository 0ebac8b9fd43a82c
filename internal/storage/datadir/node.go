package datadir

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/weirmq/weir/internal/base/sys"
)

// Node is the content of NodeFile, which ties a data directory to one node of one cluster.
type Node struct {
	Node int32 `json:"node"`
	Disk int64 `json:"disk"`
	// Cluster and Serial are set once the node has registered, and Started once the journal has heard of that.
	Cluster string `json:"cluster"`
	Serial  int32  `json:"serial"`
	Started bool   `json:"started"`
}

// ReadNode reads NodeFile, if there is one.
func ReadNode(disk sys.FS) (node Node, found bool, err error) {
	data, err := sys.ReadFile(disk, NodeFile)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return node, false, nil
		}
		return node, true, err
	}
	err = json.Unmarshal(data, &node)
	return node, true, err
}
