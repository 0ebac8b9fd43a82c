package fault

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Action is what a rule does to a request.
type Action string

// Verdict describes each of the actions.
const (
	DropRequest   Action = "drop-request"
	DropResponse  Action = "drop-response"
	Delay         Action = "delay"
	DelayResponse Action = "delay-response"
	Error         Action = "error"
	Disconnect    Action = "disconnect"
)

// Actions lists them all.
var Actions = []Action{DropRequest, DropResponse, Delay, DelayResponse, Error, Disconnect}

// MaxDelay bounds a delay, as the connection holds its memory meanwhile.
const MaxDelay = time.Hour

// Rule picks requests and acts on them. A filter that is empty passes all.
type Rule struct {
	Action Action

	// API is a name such as "Produce", in any letter case.
	API string
	// Topic and Group pass a request that names them, and the action is on all of it.
	// A Fetch names no group, and within a session only the topics that have changed.
	Topic, Group string
	ClientID     string
	// Host is the client's IP address.
	Host string

	// Skip lets this many matching requests pass first.
	Skip int
	// Count is how often the rule acts; 0 is without end.
	Count int
	// Probability is the chance that it acts on a matching request; 0 is always.
	// The draws depend only on Seed.
	Probability float64
	Seed        uint64

	// Delay is for the two delays.
	Delay time.Duration
	// Error is for that action: Kafka's name for a code, or its number.
	Error string
}

// Validate says what is wrong with the rule, if anything.
func (r Rule) Validate() error {
	_, knownAPI := APINamed(r.API)
	_, knownError := errorNamed(r.Error)
	delays := r.Action == Delay || r.Action == DelayResponse
	switch {
	case !slices.Contains(Actions, r.Action):
		return fmt.Errorf("%q is not a fault; choose one of %s", r.Action, strings.Trim(fmt.Sprint(Actions), "[]"))
	case r.API != "" && !knownAPI:
		return fmt.Errorf("%q is not a Kafka API; name one such as Produce, Fetch or OffsetCommit", r.API)
	case r.Host != "" && !isAddress(r.Host):
		return fmt.Errorf("%q is not an IP address, such as 127.0.0.1", r.Host)
	case r.Skip < 0 || r.Count < 0:
		return errors.New("a count cannot be negative")
	case !(r.Probability >= 0 && r.Probability <= 1):
		return fmt.Errorf("a probability is from 0 to 1, not %v", r.Probability)
	case delays && (r.Delay <= 0 || r.Delay > MaxDelay):
		return fmt.Errorf("%s needs a delay above 0 and up to %v", r.Action, MaxDelay)
	case !delays && r.Delay != 0:
		return fmt.Errorf("%s takes no delay; add a second rule for that", r.Action)
	case r.Action == Error && !knownError:
		return fmt.Errorf("%q is not a Kafka error; give a name such as NOT_LEADER_OR_FOLLOWER, or its number", r.Error)
	case r.Action != Error && r.Error != "":
		return fmt.Errorf("%s takes no error; use the %s fault for that", r.Action, Error)
	}
	return nil
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// APINamed finds an API by its name, in any letter case.
func APINamed(name string) (kmsg.Key, bool) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if key.Request() != nil && strings.EqualFold(key.Name(), name) {
			return key, true
		}
	}
	return 0, false
}

func errorNamed(name string) (code int16, known bool) {
	const maxCode = 1000
	if strings.EqualFold(name, "NOT_LEADER_OR_FOLLOWER") { // kerr has its older name
		return kerr.NotLeaderForPartition.Code, true
	}
	for code := int16(-1); code < maxCode; code++ {
		if e := kerr.TypedErrorForCode(code); e != nil && e.Code == code && (strings.EqualFold(e.Message, name) || strconv.Itoa(int(code)) == name) {
			return code, true
		}
	}
	return 0, false
}

func (r *Rule) matches(request Request) bool {
	switch {
	case r.API != "" && !strings.EqualFold(r.API, kmsg.NameForKey(request.Body.Key())),
		r.ClientID != "" && r.ClientID != request.Client.ID,
		r.Host != "" && "/"+r.Host != request.Client.Host:
		return false
	case r.Topic == "" && r.Group == "":
		return true
	}
	named := subjectsOf(request.Body)
	for _, id := range named.topicIDs {
		named.topics = append(named.topics, request.TopicName(id))
	}
	return (r.Topic == "" || slices.Contains(named.topics, r.Topic)) && (r.Group == "" || slices.Contains(named.groups, r.Group))
}

// apply adds the action to what earlier rules decided.
func (r *Rule) apply(verdict *Verdict, request kmsg.Request) {
	switch r.Action {
	case DropRequest:
		verdict.DropRequest = true
	case DropResponse:
		verdict.DropResponse = true
	case Delay:
		verdict.Delay += r.Delay
	case DelayResponse:
		verdict.ResponseDelay += r.Delay
	case Disconnect:
		verdict.Disconnect = true
	case Error:
		if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
			verdict.DropRequest = true // that is how a broker fails a write that gets no response
		} else if verdict.Response == nil {
			code, _ := errorNamed(r.Error)
			verdict.Response = Refusal(request, code)
		}
	}
}
