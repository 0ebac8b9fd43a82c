package server

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// Where no setting chooses the listeners' protocol, users decide it: given any, clients must log in. The users are
// stored, so a later start need not give them again. The data directory therefore remembers the choice, or that
// start would be open to all.

// impliesLogin tells whether clients must log in although no setting says so.
func impliesLogin(values config.Values, options Options) bool {
	if values.ChoosesProtocol() {
		return false
	}
	if len(options.Users) > 0 || values.HasJAASUsers() {
		return true
	}
	if options.Disk != nil {
		return remembersLogin(options.Disk)
	}
	path, err := dataDirOf(options, values)
	return err == nil && remembersLogin(host.Dir(path))
}

// remembersLogin takes a file that cannot be read for one that is there.
func remembersLogin(disk sys.FS) bool {
	_, err := sys.ReadFile(disk, datadir.LoginFile)
	return !errors.Is(err, fs.ErrNotExist)
}

func rememberLogin(t *sched.Task, disk sys.FS) error {
	if remembersLogin(disk) {
		return nil
	}
	return sys.ReplaceFile(t, disk, datadir.LoginFile, nil)
}

// checkNotTheOpenDoor refuses to serve anybody, by default, in a protected cluster whose other nodes have chosen otherwise.
// It is for a member that restarts without its settings. A new node is refused before it joins.
func checkNotTheOpenDoor(node *broker.Broker) error {
	isDefault := func(endpoint meta.Endpoint) bool { return endpoint.Listener == "PLAINTEXT" }
	for _, other := range node.Image().Nodes() {
		if len(other.Endpoints) > 0 && !slices.ContainsFunc(other.Endpoints, isDefault) {
			return fmt.Errorf("node %d serves clients on the listener %s, and this one would serve anybody; give it the same listeners, or the same users",
				other.ID, other.Endpoints[0].Listener)
		}
	}
	return nil
}
