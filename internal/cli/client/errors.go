package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// brokerError is an error code together with the broker's own words for it.
type brokerError struct {
	code    error
	message string
}

func (e *brokerError) Error() string { return e.message }
func (e *brokerError) Unwrap() error { return e.code }

// Error returns the error for a code in a response, or nil. It reads as the broker's message, if there is one.
func Error(code int16, message *string) error {
	return Worded(kerr.ErrorForCode(code), Text(message))
}

// Worded returns err, which may be nil, reading as message unless that is empty.
func Worded(err error, message string) error {
	if err == nil || message == "" {
		return err
	}
	return &brokerError{code: err, message: message}
}

const askForAccess = "ask the cluster's administrator for access, or give other credentials with --command-config"

var adviceByCode = map[*kerr.Error]string{
	kerr.UnknownTopicOrPartition:            "see what exists with 'weir topics --describe'",
	kerr.TopicAlreadyExists:                 "choose another name, or add --if-not-exists",
	kerr.InvalidReplicationFactor:           "use a --replication-factor no higher than the number of brokers",
	kerr.NonEmptyGroup:                      "stop the group's members first",
	kerr.GroupSubscribedToTopic:             "stop the members that read this topic first",
	kerr.GroupIDNotFound:                    "list the groups with 'weir consumer-groups --list' or 'weir share-groups --list'",
	kerr.TransactionalIDNotFound:            "list the ids with 'weir transactions list'",
	kerr.OffsetOutOfRange:                   "see the partition's range with 'weir get-offsets --time earliest' and '--time latest'",
	kerr.MessageTooLarge:                    "raise the topic's max.message.bytes, and the producer's max.request.size",
	kerr.InvalidRecord:                      "if the topic is compacted, give each line a key, with --reader-property parse.key=true",
	kerr.ProducerFenced:                     "give each running producer its own transactional id",
	kerr.InconsistentGroupProtocol:          "give every member of the group the same protocol and assignors, or use another group",
	kerr.TopicAuthorizationFailed:           askForAccess,
	kerr.GroupAuthorizationFailed:           askForAccess,
	kerr.ClusterAuthorizationFailed:         askForAccess,
	kerr.TransactionalIDAuthorizationFailed: askForAccess,
	kerr.SaslAuthenticationFailed:           "check the user name and password in sasl.jaas.config",
	kerr.UnsupportedSaslMechanism:           "set sasl.mechanism to one that the broker has enabled",
	kerr.IllegalSaslState:                   "check that this listener uses SASL, and that security.protocol matches it",
}

// Explain adds what to do next to err, where that is known.
func Explain(err error) error {
	if code, ok := errors.AsType[*kerr.Error](err); ok && adviceByCode[code] != "" {
		return advise(err, adviceByCode[code])
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New(strings.ReplaceAll(err.Error(), context.DeadlineExceeded.Error(), "the cluster did not answer in time") +
			"; check that its brokers are running")
	case errors.Is(err, context.Canceled):
		return errors.New(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted"))
	case errors.Is(err, kgo.ErrRecordTimeout):
		return advise(err, "check that the brokers are running, or raise delivery.timeout.ms")
	}
	return err
}

func advise(err error, advice string) error {
	return &brokerError{code: err, message: strings.TrimSuffix(err.Error(), ".") + "; " + advice}
}

func explainConnect(servers string, err error) error {
	_, isCode := errors.AsType[*kerr.Error](err)
	_, closedAtOnce := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case isCode || errors.Is(err, context.Canceled):
		return Explain(fmt.Errorf("the broker at %s refused this client: %w", servers, err))
	case TLSAdvice(err) != "":
		return fmt.Errorf("cannot agree on TLS with the broker at %s: %w; %s", servers, err, TLSAdvice(err))
	case isDialFailure(err):
		return fmt.Errorf("cannot reach a broker at %s: %w; start one with 'weir serve', or name another with --bootstrap-server",
			servers, rootCause(err))
	case closedAtOnce || errors.Is(err, io.EOF):
		err = errors.New("it closed the connection")
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("it did not answer in time")
	}
	return fmt.Errorf("cannot talk to the server at %s: %w; check that this is a broker's Kafka port, "+
		"and that security.protocol in --command-config matches it", servers, err)
}

// TLSAdvice says what to do if err means that one side refused the other's certificate, and is empty otherwise.
func TLSAdvice(err error) string {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "give the certificate of the broker's authority in ssl.truststore.location, and use a host name that the broker's certificate lists"
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return "give a certificate that the broker trusts, with its key, in ssl.keystore.location"
	}
	return ""
}

func isDialFailure(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" && !errors.Is(err, context.Canceled)
}

// rootCause drops the layers that repeat the address around, say, "connection refused".
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
