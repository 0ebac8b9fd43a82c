package configsapi

import (
	"cmp"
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

// maxEditsPerResource is far above the number of settings that exist, and bounds the work on a request that invents more.
const maxEditsPerResource = 1000

var incrementalAlterConfigsAPI = api.Serve(0, 1, (*handlers).incrementalAlterConfigs,
	api.Guarded("AlterConfigs on each topic or group; for a broker, on the cluster", guardIncrementalAlterConfigs))

// incrementalAlterConfigs serves IncrementalAlterConfigs. One resource's edits succeed or fail together.
func (h *handlers) incrementalAlterConfigs(t *sched.Task, _ api.Call, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for i, err := range h.editConfigs(t, req.Resources, editOptions{validateOnly: req.ValidateOnly}) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: req.Resources[i].ResourceType, ResourceName: req.Resources[i].ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

type editOptions struct {
	// replace applies the edits to nothing, and not to what is set.
	replace      bool
	validateOnly bool
}

// editConfigs returns each change's refusal, or nil.
func (h *handlers) editConfigs(t *sched.Task, changes []kmsg.IncrementalAlterConfigsRequestResource, options editOptions) []error {
	_, repeated := api.Distinct(changes, resourceOf)
	before, after := make([]config.Overrides, len(changes)), make([]config.Overrides, len(changes))
	unknownHosts := api.Mapped(changes, func(change kmsg.IncrementalAlterConfigsRequestResource) error { return h.checkEditedHosts(t, change) })
	refusals := h.Controller.ChangeEach(t, len(changes), options.validateOnly, func(draft *meta.Draft, i int) (err error) {
		resource := resourceOf(changes[i])
		if repeated[resource] {
			return errcode.New(kerr.InvalidRequest, "the request lists this resource more than once")
		}
		if err := cmp.Or(checkEdits(changes[i].Configs), h.checkEditable(changes[i].ResourceType, resource.Name), unknownHosts[i]); err != nil {
			return err
		}
		if resource.Scope == config.Broker && resource.Name != "" {
			resource.Name = strconv.Itoa(int(h.Router.Self())) // "01" is broker 1 too
		}
		before[i] = draft.Configs(resource)
		if !options.replace {
			after[i] = before[i]
		}
		for _, edit := range changes[i].Configs {
			after[i], err = applyEdit(resource.Scope, after[i], edit)
			if err != nil {
				return errcode.New(kerr.InvalidConfig, "%w", err)
			}
		}
		return draft.SetConfigs(resource, after[i])
	})
	for i, err := range refusals {
		if err == nil && !options.validateOnly {
			h.Controller.WarnOfNoEffect(resourceOf(changes[i]), before[i], after[i])
		}
	}
	return refusals
}

// checkEditedHosts comes before the draft, in which nothing may wait.
func (h *handlers) checkEditedHosts(t *sched.Task, change kmsg.IncrementalAlterConfigsRequestResource) error {
	for _, edit := range change.Configs {
		if change.ResourceType == kmsg.ConfigResourceTypeBroker && edit.Name == config.MaxConnectionsOverrides.Name() && edit.Value != nil {
			if err := h.CheckHostsExist(t, config.ParseHostCounts(*edit.Value)); err != nil {
				return errcode.New(kerr.InvalidRequest, "%w", err)
			}
		}
	}
	return nil
}

func resourceOf(change kmsg.IncrementalAlterConfigsRequestResource) meta.Resource {
	return meta.Resource{Scope: config.Scope(change.ResourceType), Name: change.ResourceName}
}

func checkEdits(edits []kmsg.IncrementalAlterConfigsRequestResourceConfig) error {
	if len(edits) > maxEditsPerResource {
		return errcode.New(kerr.InvalidRequest, "the request has %d edits for this resource, and the limit is %d", len(edits), maxEditsPerResource)
	}
	_, repeated := api.Distinct(edits, func(edit kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return edit.Name })
	for _, edit := range edits {
		switch {
		case repeated[edit.Name]:
			return errcode.New(kerr.InvalidRequest, "the request lists %.100q more than once", edit.Name)
		case edit.Op < kmsg.IncrementalAlterConfigOpSet || edit.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return errcode.New(kerr.InvalidRequest, "%.100q has the unknown operation %d", edit.Name, edit.Op)
		case edit.Value == nil && edit.Op != kmsg.IncrementalAlterConfigOpDelete:
			return errcode.New(kerr.InvalidRequest, "%.100q has a null value; give one, or delete the setting", edit.Name)
		}
	}
	return nil
}

func (h *handlers) checkEditable(kind kmsg.ConfigResourceType, name string) error {
	switch {
	case kind == kmsg.ConfigResourceTypeBroker && name == "":
		return nil
	case name == "":
		return errUnnamedResource
	case kind == kmsg.ConfigResourceTypeBroker:
		return h.checkBrokerName(name)
	case kind == kmsg.ConfigResourceTypeTopic:
		return meta.CheckTopicName(name)
	case kind == kmsg.ConfigResourceTypeGroupConfig:
		return nil
	case kind == kmsg.ConfigResourceTypeBrokerLogger:
		return errcode.New(kerr.InvalidRequest, "Weir has no named loggers whose level could be set")
	case kind == kmsg.ConfigResourceTypeClientMetrics:
		return errcode.New(kerr.InvalidRequest, "Weir does not collect client metrics")
	default:
		return errUnknownResourceType(kind)
	}
}

func applyEdit(scope config.Scope, configs config.Overrides, edit kmsg.IncrementalAlterConfigsRequestResourceConfig) (config.Overrides, error) {
	switch edit.Op {
	case kmsg.IncrementalAlterConfigOpDelete:
		return configs.Without(edit.Name), nil
	case kmsg.IncrementalAlterConfigOpSet:
		return configs.With(scope, edit.Name, *edit.Value), nil
	default:
		text, err := config.EditList(scope, configs, edit.Name, *edit.Value, edit.Op == kmsg.IncrementalAlterConfigOpSubtract)
		return configs.With(scope, edit.Name, text), err
	}
}

func guardIncrementalAlterConfigs(a *api.Access, req *kmsg.IncrementalAlterConfigsRequest) api.Ruling {
	denied := api.Withhold(&req.Resources, func(resource kmsg.IncrementalAlterConfigsRequestResource) error {
		return needOnSettings(a, acl.AlterConfigs, resource.ResourceType, resource.ResourceName)
	}, func(resource kmsg.IncrementalAlterConfigsRequestResource, err error) kmsg.IncrementalAlterConfigsResponseResource {
		return kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	})
	return api.Amend(func(resp *kmsg.IncrementalAlterConfigsResponse) { resp.Resources = append(resp.Resources, denied...) })
}
