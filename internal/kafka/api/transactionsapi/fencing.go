package transactionsapi

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
)

// fencedCode is errcode.Of for an API whose clients know PRODUCER_FENCED only from some version.
func fencedCode(err error, version, knownFrom int16) int16 {
	if version < knownFrom && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return errcode.Of(err)
}
