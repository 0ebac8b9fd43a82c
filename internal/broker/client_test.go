package broker_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirmq/weir/weirtest"
)

// connect returns a client that is closed with the test.
func connect(t *testing.T, broker *weirtest.Broker, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(broker.Addr()))...))(t)
	t.Cleanup(client.Close)
	return client
}

// upTo makes a client send one API at this version or below.
func upTo(key kmsg.Key, version int16) kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(key.Int16(), version)
	return kgo.MaxVersions(versions)
}

// must unwraps a call's result, as in must(call())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// wantError checks that err carries a Kafka error, or is nil if want is.
func wantError(t *testing.T, what string, err error, want *kerr.Error) {
	t.Helper()
	if want == nil && err != nil || want != nil && !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func wantCode(t *testing.T, what string, code int16, want *kerr.Error) {
	t.Helper()
	wantError(t, what, kerr.ErrorForCode(code), want)
}
