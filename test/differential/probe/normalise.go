package probe

import (
	"crypto/sha256"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	namespaceMark    = "~"
	zeroID           = "<zero id>"
	scriptedTimeSpan = 5 * time.Minute
	longestShownText = 80
)

var (
	classicMemberID = regexp.MustCompile(`^(.*)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	base64UUID      = regexp.MustCompile(`^[\w-]{22}$`)
)

// normaliser replaces the values that a broker chooses freely with names that
// are the same for every broker. Equal values get equal names, and different
// values different ones, so a broker that mixes up its ids is still caught.
type normaliser struct {
	namespace  string
	host, port string
	saslPort   string
	origin     time.Time
	aliases    map[any]string
	counts     map[string]int
}

func newNormaliser(namespace, address string, origin time.Time) *normaliser {
	host, port, _ := net.SplitHostPort(address) // dialling reports a bad address
	return &normaliser{namespace: namespace, host: host, port: port, origin: origin, aliases: map[any]string{}, counts: map[string]int{}}
}

// alias numbers the values of a kind in the order in which they are first seen.
func (n *normaliser) alias(kind string, value any) string {
	if _, seen := n.aliases[value]; !seen {
		n.counts[kind]++
		n.aliases[value] = fmt.Sprintf("<%s %d>", kind, n.counts[kind])
	}
	return n.aliases[value]
}

// learnTopicIDs names ids after their topics, as several may come in any order.
func (n *normaliser) learnTopicIDs(response kmsg.Response) {
	switch response.(type) {
	case *kmsg.CreateTopicsResponse, *kmsg.MetadataResponse, *kmsg.DescribeTopicPartitionsResponse:
		eachStruct(reflect.ValueOf(response), func(row reflect.Value) {
			topic, id := reflect.Indirect(row.FieldByName("Topic")), row.FieldByName("TopicID")
			if topic.IsValid() && id.IsValid() && !id.IsZero() {
				n.alias("id of "+n.text(topic.String()), id.Interface())
			}
		})
	}
}

func (n *normaliser) scalar(field string, value reflect.Value) string {
	switch {
	case value.Kind() == reflect.String:
		return n.textField(field, value.String())
	case value.Kind() == reflect.Array && value.IsZero():
		return zeroID
	case value.Kind() == reflect.Array:
		return n.alias("unknown id", value.Interface())
	case value.CanInt():
		return n.number(field, value)
	}
	return fmt.Sprint(value.Interface())
}

func (n *normaliser) textField(field, text string) string {
	if text == "" {
		return `""`
	}
	switch field {
	case "ErrorMessage", "AcknowledgeErrorMessage", "Documentation", "ClusterID", "Dir":
		return "<text>"
	case "Host":
		if text == n.host {
			return "<host>"
		}
	case "MemberID", "LeaderID":
		// The client or instance id in front tells apart members that join together.
		if parts := classicMemberID.FindStringSubmatch(text); parts != nil {
			return n.alias("member of "+n.text(parts[1]), text)
		} else if base64UUID.MatchString(text) {
			return n.alias("member", text)
		}
	}
	return n.bytes([]byte(text))
}

func (n *normaliser) number(field string, value reflect.Value) string {
	number := value.Int()
	switch field {
	case "ErrorCode", "AcknowledgeErrorCode", "ConfigErrorCode":
		if number != 0 {
			return kerr.TypedErrorForCode(int16(number)).Message
		}
	case "Timestamp", "LogAppendTime", "LastTimestamp", "StartTimestamp":
		return n.timestamp(number)
	case "ProducerID", "ProducerIDFilters":
		return n.producer(number)
	case "SessionID":
		if number != 0 {
			return n.alias("session", int32(number))
		}
	case "Port":
		switch strconv.FormatInt(number, 10) {
		case n.port:
			return "<port>"
		case n.saslPort:
			return "<SASL port>"
		}
	case "TotalBytes", "UsableBytes", "FinalizedFeaturesEpoch":
		if number >= 0 {
			return "<known>"
		}
	}
	return fmt.Sprint(value.Interface())
}

func (n *normaliser) producer(id int64) string {
	if id < 0 {
		return strconv.FormatInt(id, 10)
	}
	return n.alias("producer", id)
}

// timestamp keeps sentinels and the times that a script chose, and hides the
// readings of the broker's own clock.
func (n *normaliser) timestamp(milliseconds int64) string {
	moment := time.UnixMilli(milliseconds)
	switch afterOrigin := moment.Sub(n.origin.Truncate(time.Millisecond)); {
	case milliseconds <= 0:
		return strconv.FormatInt(milliseconds, 10)
	case afterOrigin >= 2*scriptedTimeSpan && !moment.After(time.Now()):
		return "<now>"
	default:
		return fmt.Sprintf("origin%+dms", afterOrigin.Milliseconds())
	}
}

func (n *normaliser) text(text string) string {
	return strings.ReplaceAll(text, n.namespace, namespaceMark)
}

func (n *normaliser) bytes(data []byte) string {
	if data == nil {
		return null
	}
	text := n.text(string(data))
	if len(text) > longestShownText {
		digest := sha256.Sum256([]byte(text))
		return fmt.Sprintf("%q...(%d bytes, %x)", text[:longestShownText/4], len(text), digest[:4])
	}
	return strconv.Quote(text)
}
