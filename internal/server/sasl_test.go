package server_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/weirtest"
)

const patience = 2 * time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func connect(t *testing.T, address string, options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(address))...))
	t.Cleanup(client.Close)
	return client
}

var mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

func as(mechanism, user, password string) kgo.Opt {
	switch mechanism {
	case "PLAIN":
		return kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism())
	case "SCRAM-SHA-256":
		return kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism())
	default:
		return kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism())
	}
}

func TestRecordsCrossEveryProtocol(t *testing.T) {
	t.Parallel()
	// SCRAM escapes the comma and the equals sign, and would normalise the ligature if Kafka's clients did.
	const user, password = "ann=,é", "ﬁne: pass word"
	for _, transport := range []string{"plaintext", "TLS", "mutual TLS"} {
		for _, mechanism := range append([]string{"none"}, mechanisms...) {
			t.Run(transport+", "+mechanism, func(t *testing.T) {
				t.Parallel()
				options := []weirtest.Option{weirtest.WithTopic("t", 1)}
				clientOptions := []kgo.Opt{kgo.DefaultProduceTopic("t"), kgo.ConsumeTopics("t"), kgo.ProducerBatchCompression(kgo.NoCompression())}
				if mechanism != "none" {
					options, clientOptions = append(options, weirtest.WithUser(user, password)), append(clientOptions, as(mechanism, user, password))
				}
				var b *weirtest.Broker
				switch transport {
				case "plaintext":
					b = weirtest.New(t, options...)
				case "TLS":
					b = weirtest.New(t, append(options, weirtest.WithTLS(), weirtest.WithDataDir(t.TempDir()))...)
					clientOptions = append(clientOptions, kgo.DialTLSConfig(b.TLSConfig()))
				default:
					b = weirtest.New(t, append(options, weirtest.WithMutualTLS())...)
					clientOptions = append(clientOptions, kgo.DialTLSConfig(b.TLSConfigFor("app")))
				}
				client := connect(t, b.Addr(), clientOptions...)
				for _, numbers := range []int{1, 3000, 100_000} { // within a TLS record, across two, and across many buffers
					var value []byte
					for i := range numbers {
						value = fmt.Append(value, i, " ")
					}
					must(0, client.ProduceSync(patient(t), kgo.SliceRecord(value)).FirstErr())
					if fetches := client.PollFetches(patient(t)); fetches.NumRecords() != 1 || string(fetches.Records()[0].Value) != string(value) {
						t.Fatalf("a record of %d bytes did not come back: %v", len(value), fetches.Err())
					}
				}
			})
		}
	}
}

func TestWrongCredentialsAreRefused(t *testing.T) {
	t.Parallel()
	b := weirtest.New(t, weirtest.WithUser("ann", "secret"), weirtest.WithSetting("connection.failed.authentication.delay.ms", "0"))
	for _, mechanism := range mechanisms {
		wrongPassword := connect(t, b.Addr(), as(mechanism, "ann", "Secret")).Ping(patient(t))
		unknownUser := connect(t, b.Addr(), as(mechanism, "bob", "secret")).Ping(patient(t))
		if !errors.Is(wrongPassword, kerr.SaslAuthenticationFailed) || fmt.Sprint(wrongPassword) != fmt.Sprint(unknownUser) {
			t.Errorf("%s: a wrong password gave %v, and an unknown user %v", mechanism, wrongPassword, unknownUser)
		}
	}
	if err := connect(t, b.Addr()).Ping(patient(t)); err == nil {
		t.Error("a client without SASL was served")
	}
	b = weirtest.New(t, weirtest.WithUser("ann", "secret"), weirtest.WithSetting("listener.name.sasl_plaintext.sasl.enabled.mechanisms", "SCRAM-SHA-512"))
	if err := connect(t, b.Addr(), as("PLAIN", "ann", "secret")).Ping(patient(t)); !errors.Is(err, kerr.UnsupportedSaslMechanism) {
		t.Errorf("a mechanism that is off gave %v", err)
	}
}

func TestUsersChangeThroughTheAPIAndSurviveACrash(t *testing.T) {
	t.Parallel()
	b := weirtest.New(t, weirtest.WithUser("admin", "secret"), weirtest.WithSetting("connection.failed.authentication.delay.ms", "0"))
	alter := func(deletions []kadm.DeleteSCRAM, upsertions ...kadm.UpsertSCRAM) {
		t.Helper()
		admin := kadm.NewClient(connect(t, b.Addr(), as("PLAIN", "admin", "secret")))
		must(0, must(admin.AlterUserSCRAMs(patient(t), deletions, upsertions)).Error())
		b.Crash()
		b.Restart()
	}
	expect := func(password, want string) {
		t.Helper()
		var passed []string
		for _, mechanism := range mechanisms {
			if err := connect(t, b.Addr(), as(mechanism, "bob", password)).Ping(patient(t)); err == nil {
				passed = append(passed, mechanism)
			} else if !errors.Is(err, kerr.SaslAuthenticationFailed) {
				t.Fatal(err)
			}
		}
		if got := strings.Join(passed, " "); got != want {
			t.Errorf("the password %q passes %q, want %q", password, got, want)
		}
	}
	alter(nil, kadm.UpsertSCRAM{User: "bob", Mechanism: kadm.ScramSha512, Iterations: 8192, Password: "first"})
	expect("first", "PLAIN SCRAM-SHA-512")
	alter(nil, kadm.UpsertSCRAM{User: "bob", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "second"})
	expect("first", "SCRAM-SHA-512")
	expect("second", "PLAIN SCRAM-SHA-256")
	alter([]kadm.DeleteSCRAM{{User: "bob", Mechanism: kadm.ScramSha512}})
	expect("first", "")
	alter([]kadm.DeleteSCRAM{{User: "bob", Mechanism: kadm.ScramSha256}})
	expect("second", "")
}
