package nodesapi

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// v3 adds the client's name and the features. v4 shows features whose lowest level is 0.
// v5 lets a client say which node of which cluster it means to reach.
var apiVersionsAPI = api.Serve(0, 5, (*handlers).apiVersions, api.Open)

// feature is a capability that is in force at its highest level.
type feature struct {
	name     string
	min, max int16
}

// features are sorted by name.
var features = []feature{
	{"group.version", 0, 1},
	{"share.version", 0, 2},
	{"transaction.version", 0, 2},
}

var softwareLabel = regexp.MustCompile(`^[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func (h *handlers) apiVersions(_ *sched.Task, _ api.Call, req *kmsg.ApiVersionsRequest) kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	if req.Version >= 3 && (!softwareLabel.MatchString(req.ClientSoftwareName) || !softwareLabel.MatchString(req.ClientSoftwareVersion)) {
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	}
	if req.Version >= 5 {
		resp.ErrorCode = h.checkDestination(req.ClusterID, req.NodeID)
		if resp.ErrorCode != 0 {
			return resp
		}
	}
	for _, served := range h.APIs {
		resp.ApiKeys = append(resp.ApiKeys, advertise(served))
	}
	resp.FinalizedFeaturesEpoch = int64(h.Catalog.Image().Starts())
	for _, f := range features {
		if f.min > 0 || req.Version >= 4 {
			resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{Name: f.name, MinVersion: f.min, MaxVersion: f.max})
		}
		resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{Name: f.name, MinVersionLevel: f.max, MaxVersionLevel: f.max})
	}
	return resp
}

func (h *handlers) checkDestination(clusterID *string, nodeID int32) (code int16) {
	switch {
	case (clusterID == nil) != (nodeID == -1):
		return kerr.InvalidRequest.Code
	case clusterID != nil && (*clusterID != h.Catalog.Image().ClusterID() || nodeID != h.Router.Self()):
		return kerr.RebootstrapRequired.Code
	}
	return 0
}

func advertise(served conn.API) kmsg.ApiVersionsResponseApiKey {
	key := kmsg.ApiVersionsResponseApiKey{ApiKey: int16(served.Key), MinVersion: served.MinVersion, MaxVersion: served.MaxVersion}
	if served.Key == kmsg.Produce {
		// As Kafka does: librdkafka compresses only for a broker that lists v0, though it never sends it.
		key.MinVersion = 0
	}
	return key
}
