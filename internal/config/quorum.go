package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The settings by which a Kafka node finds the others.
var (
	ClusterID = brokerSetting(clusterID(), Definition{
		Name: "cluster.id", Unset: true, hiddenUnlessSet: true,
		Doc: "The id of a new cluster; without it, one is drawn. A data directory or a cluster that has another stops the start.",
	})
	ProcessRoles = brokerSetting(processRoles(), Definition{
		Name: "process.roles", Unset: true,
		Doc: "Kafka's roles. Every Weir node has both, so `broker` alone needs `--peers`.",
	})
	QuorumVoters = brokerSetting(custom(TypeList, "a comma-separated list of ID@HOST:PORT, each id once", parseVoters), Definition{
		Name: "controller.quorum.voters",
		Doc:  "Several voters [form a cluster](images.md#several-nodes). `--peers` beats it.",
	})
	QuorumBootstrapServers = brokerSetting(addresses(), Definition{
		Name: "controller.quorum.bootstrap.servers",
		Doc:  "It gives no ids, so one that names another node needs `--peers`.",
	})
	ZooKeeperConnect = brokerSetting(anyText(), Definition{
		Name: "zookeeper.connect", Unset: true, hiddenUnlessSet: true,
		Doc: "Never contacted. A broker that has it, and looks like [one of several](images.md#several-nodes), needs `--peers`.",
	})
)

func clusterID() kind[string] {
	const longest = 255
	return custom(TypeString, "text of up to 255 bytes without spaces or quotes", func(text string) (string, bool) {
		isOdd := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(` "'`, r) }
		return text, len(text) <= longest && !strings.ContainsFunc(text, isOdd)
	})
}

func processRoles() kind[[]string] {
	roles := listOf("broker", "controller")
	return kind[[]string]{TypeList, "broker, or broker,controller", func(text string) ([]string, error) {
		given, err := roles.parse(text)
		if err == nil && len(given) > 0 && !slices.Contains(given, "broker") {
			err = errors.New("must include broker (Weir needs no separate controller: remove this node, and give the brokers --peers)")
		}
		return given, err
	}}
}

func parseVoters(text string) (map[int32]string, bool) {
	voters := map[int32]string{}
	for _, entry := range splitList(text) {
		number, address, _ := strings.Cut(entry, "@")
		id, idErr := strconv.ParseUint(number, 10, 31)
		_, _, addressErr := SplitAddress(address)
		_, twice := voters[int32(id)]
		if idErr != nil || addressErr != nil || twice {
			return nil, false
		}
		voters[int32(id)] = address
	}
	return voters, true
}

// addresses also takes NAME://HOST:PORT, as Kafka does, and drops the name.
func addresses() kind[[]string] {
	return custom(TypeList, "a comma-separated list of HOST:PORT", func(text string) ([]string, bool) {
		list := splitList(text)
		for i, entry := range list {
			if _, address, named := strings.Cut(entry, "://"); named {
				list[i] = address
			}
			if _, _, err := SplitAddress(list[i]); err != nil {
				return nil, false
			}
		}
		return list, true
	})
}

// ControllerListener returns the listener on which Kafka would hear from other controllers. Its Address is empty if
// listeners lacks it, and its Protocol if nothing gives one.
func (v Values) ControllerListener() Listener {
	names := controllerListenerNames.Get(v)
	if len(names) == 0 {
		return Listener{}
	}
	found := Listener{Name: strings.ToUpper(names[0])}
	addressIn := func(entries []string) string {
		for _, entry := range entries {
			name, address, _ := strings.Cut(entry, "://")
			if strings.EqualFold(name, found.Name) {
				return address
			}
		}
		return ""
	}
	found.Address = addressIn(listeners.Get(v))
	found.Advertised = addressIn(advertisedListeners.Get(v))
	found.Protocol, _ = v.protocolOf(found.Name)
	return found
}
