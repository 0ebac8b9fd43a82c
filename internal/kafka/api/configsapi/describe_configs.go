package configsapi

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// maxDescribedSettings bounds a response, since a few bytes of request ask for kilobytes.
const maxDescribedSettings = 500_000

var describeConfigsAPI = api.Serve(1, 4, (*handlers).describeConfigs,
	api.Guarded("DescribeConfigs on each topic or group; for a broker, on the cluster", guardDescribeConfigs))

// describeConfigs serves DescribeConfigs.
//
//	v3  each setting has its type, and its documentation if that is asked for
func (h *handlers) describeConfigs(_ *sched.Task, _ api.Call, req *kmsg.DescribeConfigsRequest) kmsg.Response {
	// As in Kafka, one resource of an unknown type fails them all.
	var refusal error
	for _, resource := range req.Resources {
		if !slices.Contains(configResourceTypes, resource.ResourceType) {
			refusal = errUnknownResourceType(resource.ResourceType)
		}
	}
	image, described := h.Catalog.Image(), 0
	resp := kmsg.NewPtrDescribeConfigsResponse()
	for _, resource := range req.Resources {
		result := kmsg.DescribeConfigsResponseResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorMessage: new("")}
		err := refusal
		if err == nil {
			result.Configs, err = h.describeResource(image, req, resource)
		}
		if err != nil {
			result.ErrorCode, result.ErrorMessage = errcode.Of(err), errcode.Message(err)
		}
		resp.Resources = append(resp.Resources, result)
		described += len(result.Configs)
		if described > maxDescribedSettings && refusal == nil {
			refusal = errcode.New(kerr.PolicyViolation, "one request can describe %d settings; ask for fewer resources at a time", maxDescribedSettings)
		}
	}
	return resp
}

func (h *handlers) describeResource(
	image *meta.Image, req *kmsg.DescribeConfigsRequest, resource kmsg.DescribeConfigsRequestResource,
) ([]kmsg.DescribeConfigsResponseResourceConfig, error) {
	settings, err := h.settingsOf(image, resource.ResourceType, resource.ResourceName)
	var entries []kmsg.DescribeConfigsResponseResourceConfig
	for _, setting := range settings {
		if len(resource.ConfigNames) > 0 && !slices.Contains(resource.ConfigNames, setting.Name) {
			continue
		}
		entry := kmsg.DescribeConfigsResponseResourceConfig{
			Name: setting.Name, Value: setting.Value, ReadOnly: setting.ReadOnly, IsSensitive: setting.Sensitive,
			Source: kmsg.ConfigSource(setting.Source), ConfigType: kmsg.ConfigType(setting.Type),
		}
		if req.IncludeDocumentation {
			entry.Documentation = new(setting.Doc)
		}
		if req.IncludeSynonyms {
			for _, synonym := range setting.Synonyms {
				entry.ConfigSynonyms = append(entry.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
					Name: synonym.Name, Value: synonym.Value, Source: kmsg.ConfigSource(synonym.Source),
				})
			}
		}
		entries = append(entries, entry)
	}
	return entries, err
}

func (h *handlers) settingsOf(image *meta.Image, kind kmsg.ConfigResourceType, name string) ([]config.Description, error) {
	switch {
	case kind == kmsg.ConfigResourceTypeTopic:
		topic := image.Topic(name)
		if topic == nil {
			return nil, api.MissingTopic(name)
		}
		return image.TopicValues(topic).Describe(config.Topic), nil
	case kind == kmsg.ConfigResourceTypeBroker && name == "":
		return image.Values().DescribeCluster(), nil
	case name == "":
		return nil, errUnnamedResource
	case kind == kmsg.ConfigResourceTypeGroupConfig:
		return image.GroupValues(name).Describe(config.Group), nil
	case kind == kmsg.ConfigResourceTypeClientMetrics:
		return nil, nil // Weir collects none
	}
	if err := h.checkBrokerName(name); err != nil || kind == kmsg.ConfigResourceTypeBrokerLogger {
		return nil, err // Weir has no named loggers
	}
	settings := image.Values().Describe(config.Broker)
	config.FillReplicationDefaults(settings, image.SafeReplicationFactor())
	return settings, nil
}

// configResourceTypes are those that Kafka knows.
var configResourceTypes = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
	kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig,
}

var errUnnamedResource = errcode.New(kerr.InvalidRequest, "the resource needs a name; only brokers have defaults under the empty one")

func errUnknownResourceType(kind kmsg.ConfigResourceType) error {
	return errcode.New(kerr.InvalidRequest, "there is no config resource type %d", kind)
}

func (h *handlers) checkBrokerName(name string) error {
	if id, err := strconv.Atoi(name); err != nil || id != int(h.Router.Self()) {
		return errcode.New(kerr.InvalidRequest, "this is broker %d, not %.100q; name it, or use the empty name for every broker", h.Router.Self(), name)
	}
	return nil
}

func guardDescribeConfigs(a *api.Access, req *kmsg.DescribeConfigsRequest) api.Ruling {
	denied := api.Withhold(&req.Resources, func(resource kmsg.DescribeConfigsRequestResource) error {
		return needOnSettings(a, acl.DescribeConfigs, resource.ResourceType, resource.ResourceName)
	}, func(resource kmsg.DescribeConfigsRequestResource, err error) kmsg.DescribeConfigsResponseResource {
		return kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	})
	return api.Amend(func(resp *kmsg.DescribeConfigsResponse) { resp.Resources = append(resp.Resources, denied...) })
}

func needOnSettings(a *api.Access, operation acl.Operation, kind kmsg.ConfigResourceType, name string) error {
	switch {
	case kind == kmsg.ConfigResourceTypeTopic:
		return a.Need(operation, acl.Topic(name))
	case kind == kmsg.ConfigResourceTypeGroupConfig:
		return a.Need(operation, acl.Group(name))
	case slices.Contains(configResourceTypes, kind):
		return a.Need(operation, acl.Cluster)
	default:
		return errUnknownResourceType(kind)
	}
}
