package config

import (
	"errors"
	"fmt"
)

// ClusterListener is the name under which the port for other nodes overrides settings.
const ClusterListener = "CLUSTER"

// The settings of a cluster. One node has no use for them.
var (
	FailureTimeout = brokerSetting(millis(longFrom(50)), Definition{
		Name: "weir.cluster.failure.timeout.ms", Default: "1000",
		Doc: "How long a node may be silent before others take over what it leads. Give every node the same.",
	})
	ClusterListen = brokerSetting(anyText(), Definition{
		Name: "weir.cluster.listen", Unset: true,
		Doc: "The `HOST:PORT` to bind for other nodes, where this node's address in `--peers` leads to it through a mapping.",
	})
	ClusterOverTLS = brokerSetting(boolean(), Definition{
		Name: "weir.cluster.tls.enable", Default: "false",
		Doc: "Whether nodes speak mutual TLS to each other. It takes the `ssl.` settings as a listener named `CLUSTER` would.",
	})
	MaxFeatureLevel = brokerSetting(intFrom(1), Definition{
		Name: "weir.cluster.max.feature.level", Unset: true,
		Doc: "Keeps the cluster from rising above this feature level, so that an upgrade can still be undone.",
	})
	ReplicaLagTimeMax = brokerSetting(millis(longFrom(1)), Definition{
		Name: "replica.lag.time.max.ms", Default: "30000",
		Doc: "How long a live follower may be behind and still count as in sync.",
	})
	AutoLeaderRebalance = brokerSetting(boolean(), Definition{
		Name: "auto.leader.rebalance.enable", Default: "true",
		Doc: "Whether leadership returns to each partition's first replica by itself.",
	})
	LeaderRebalanceSeconds = brokerSetting(longFrom(1), Definition{
		Name: "leader.imbalance.check.interval.seconds", Default: "30",
		Doc: "How long a partition's first replica must have been in sync before leadership returns to it.",
	})
)

// CheckCluster refuses settings under which the port for other nodes could not open, or would let clients in.
func (v Values) CheckCluster() error {
	if address := ClusterListen.Get(v); address != "" {
		if _, _, err := SplitAddress(address); err != nil {
			return fmt.Errorf("%s: %w", ClusterListen.Name(), err)
		}
	}
	hasOwnTrust := v.overridesFor(ClusterListener, TrustStoreLocation.definition) || v.overridesFor(ClusterListener, TrustStoreCertificates.definition)
	switch {
	case !ClusterOverTLS.Get(v):
		return nil
	case !hasOwnTrust:
		// The common trust store is that of clients, each of whom could then pass for a node.
		return errors.New("weir.cluster.tls.enable needs listener.name.cluster.ssl.truststore.location; give it an authority that signs only the nodes' certificates")
	}
	return v.checkTLS(ClusterOverTLS.Name(), ClusterListener, ClientAuthRequired)
}
