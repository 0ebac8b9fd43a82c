package proxy

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// addressField is a broker's address within a response.
type addressField struct {
	broker int32
	host   *string
	port   *int32
}

// addressesIn finds every one. A test holds it against all the responses that are passed on.
func addressesIn(response kmsg.Response) (fields []addressField) {
	add := func(broker int32, host *string, port *int32) {
		if *host != "" {
			fields = append(fields, addressField{broker, host, port})
		}
	}
	switch r := response.(type) {
	case *kmsg.MetadataResponse:
		for i := range r.Brokers {
			add(r.Brokers[i].NodeID, &r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		add(r.NodeID, &r.Host, &r.Port)
		for i := range r.Coordinators {
			add(r.Coordinators[i].NodeID, &r.Coordinators[i].Host, &r.Coordinators[i].Port)
		}
	case *kmsg.DescribeClusterResponse:
		const ofControllers = 2
		for i := range r.Brokers {
			broker := r.Brokers[i].NodeID
			if r.EndpointType == ofControllers {
				broker = -1
			}
			add(broker, &r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.ProduceResponse:
		for i := range r.Brokers {
			add(r.Brokers[i].NodeID, &r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.FetchResponse:
		for i := range r.Brokers {
			add(r.Brokers[i].NodeID, &r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.ShareFetchResponse:
		for i := range r.NodeEndpoints {
			add(r.NodeEndpoints[i].NodeID, &r.NodeEndpoints[i].Host, &r.NodeEndpoints[i].Port)
		}
	case *kmsg.ShareAcknowledgeResponse:
		for i := range r.NodeEndpoints {
			add(r.NodeEndpoints[i].NodeID, &r.NodeEndpoints[i].Host, &r.NodeEndpoints[i].Port)
		}
	}
	return fields
}

// addressSettings are the broker's settings that hold its address, or those of its controllers.
var addressSettings = []string{
	"listeners", "advertised.listeners", "controller.quorum.voters", "controller.quorum.bootstrap.servers", "zookeeper.connect",
	"host.name", "port", "advertised.host.name", "advertised.port", "weir.cluster.listen",
}

// hideAddressSettings shows them as Kafka shows a password.
func hideAddressSettings(response *kmsg.DescribeConfigsResponse) (hasChanged bool) {
	for _, resource := range response.Resources {
		for i := range resource.Configs {
			setting := &resource.Configs[i]
			if !slices.Contains(addressSettings, setting.Name) {
				continue
			}
			setting.Value = nil
			setting.IsSensitive = true
			for j := range setting.ConfigSynonyms {
				setting.ConfigSynonyms[j].Value = nil
			}
			hasChanged = true
		}
	}
	return hasChanged
}

// Rewrite makes a response fit for a client that reaches the proxy at a host, and tells whether it has changed it.
func (p *Proxy) Rewrite(now time.Time, response kmsg.Response, host string) (hasChanged bool) {
	switch response := response.(type) {
	case *kmsg.ApiVersionsResponse:
		narrowVersions(response)
		return true
	case *kmsg.DescribeConfigsResponse:
		return hideAddressSettings(response)
	}

	fields := addressesIn(response)
	if len(fields) == 0 {
		return false
	}
	var endpoints []endpoint
	for _, field := range fields {
		if field.broker >= 0 {
			endpoints = append(endpoints, endpoint{field.broker, *field.host, *field.port})
		}
	}
	advertised := p.ports.learn(now, endpoints)
	for _, field := range fields {
		if field.broker >= 0 {
			*field.host, *field.port = host, advertised[field.broker]
		} else {
			*field.host, *field.port = "", -1
		}
	}
	return true
}
