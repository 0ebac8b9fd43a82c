package server

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/peer"
)

// listenForPeers binds this node's address among peers. It returns nil for one node.
func (s *Server) listenForPeers(ctx context.Context, values config.Values, peers map[int32]string) (*broker.ClusterOptions, error) {
	if len(peers) == 0 {
		return nil, nil
	}
	id := int32(config.NodeID.Get(values))
	own, listed := peers[id]
	if !listed {
		return nil, fmt.Errorf("--peers lacks this node, whose id is %d; list it there too, or correct --node-id", id)
	}
	listener, err := s.bind(ctx, config.Listener{Address: own})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for other nodes on %s: %w; free that address, or correct --peers", own, bindCause(err))
	}
	options := &broker.ClusterOptions{Listener: listener.Listener, Dial: s.host.Dial}
	for _, id := range slices.Sorted(maps.Keys(peers)) {
		options.Peers = append(options.Peers, peer.Address{ID: id, Address: peers[id]})
	}
	return options, nil
}
