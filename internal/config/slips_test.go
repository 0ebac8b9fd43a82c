package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatBearsOnAccessOrOnKeepingDataIsNeverIgnored(t *testing.T) {
	for line, want := range map[string]string{
		"authorizer.class=x":                                         "write authorizer.class.name",
		"authoriser.class.name=x":                                    "write authorizer.class.name",
		"authorizer_class_name=x":                                    "write authorizer.class.name",
		"authorizer=x":                                               "is not a setting",
		"listenres=SSL://:1":                                         "write listeners",
		"sasl.mechanisms.enabled=PLAIN":                              "write sasl.enabled.mechanisms",
		"ssl.client.authentication=required":                         "is not a setting",
		"ssl.enabled=true":                                           "is not a setting",
		"super.user=User:a":                                          "write super.users",
		"listeners.name.ssl.ssl.client.auth=required":                "write listener.name.NAME.ssl.client.auth",
		"listener.name.ssl.ssl.clientauth=required":                  "is not listener.name.NAME. and a setting",
		"listener.name.ssl.max.connections=5":                        "only for all listeners together",
		"security.protocol=SASL_SSL":                                 "which no listener speaks",
		"security.inter.broker.protocol=SSL":                         "which no listener speaks",
		"weir.cluster.tls.enabled=true":                              "write weir.cluster.tls.enable",
		"weir.cluster.secret=x":                                      "is not a setting",
		"ssl.trustmanager.algorithm=Spiffe":                          "cannot be honoured",
		"sasl.kerberos.service.name=kafka":                           "cannot be honoured",
		"delegation.token.secret.key=x":                              "cannot be honoured",
		"retention.ms=-1":                                            "write log.retention.ms",
		"cleanup.policy=compact":                                     "write log.cleanup.policy",
		"log.retention.days=30":                                      "write log.retention.",
		"log.retention=-1":                                           "write log.retention.",
		"log.cleaner.enable=false":                                   "cannot be honoured",
		"log.dris=/data":                                             "write log.dirs",
		"replication.factor=3":                                       "write default.replication.factor",
		"min.in.sync.replicas=2":                                     "write min.insync.replicas",
		"controller.quorum.voter=1@a:1,2@b:1":                        "write controller.quorum.voters",
		"remote.log.storage.system.enable=true":                      "cannot be honoured",
		"listener.name.a.plain.sasl.server.callback.handler.class=x": "cannot be honoured",
	} {
		if _, _, err := load(line); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestEverySlipOfOneLetterInAGuardedNameIsRefused(t *testing.T) {
	for _, d := range Definitions(Broker) {
		for i := 0; isGuarded(d.Name) && i < len(d.Name); i += 3 {
			slip := d.Name[:i] + d.Name[i+1:]
			if !isBrokerName(slip) && refuseSlip(slip, "7") == nil {
				t.Errorf("%s passes for %s", slip, d.Name)
			}
		}
	}
}

func TestWhatChangesNothingIsOnlyReported(t *testing.T) {
	for _, line := range []string{
		"log.retention.hour=168", "num.partitons=3", "sasl.mechanism=PLAIN", "security.protocol=PLAINTEXT", "log.cleaner.enable=true", "ssl.protocol=TLSv1.3",
		"listener.name.ssl.ssl.endpoint.identification.algorithm=https", "zookeeper.connection.timeout.ms=1", "leader.imbalance.per.broker.percentage=10",
		"confluent.balancer.topic.replication.factor=1", "offsets.commit.required.acks=-1", "broker.id.generation.enable=false", "port=9092",
	} {
		if _, ignored, err := load(line); err != nil || len(ignored) != 1 {
			t.Errorf("%s: got %v, %v", line, ignored, err)
		}
	}
}

func TestCopiesThatWouldNotBeMadeAreRefused(t *testing.T) {
	for _, test := range []struct {
		file  string
		nodes int
		want  string
	}{
		{"transaction.state.log.min.isr=2", 3, "<nil>"},
		{"transaction.state.log.min.isr=3", 3, "a majority of the topic's replicas, which is 2 of 3"},
		{"transaction.state.log.min.isr=3\ntransaction.state.log.replication.factor=5", 5, "<nil>"},
		{"share.coordinator.state.topic.replication.factor=4", 3, "asks for 4 copies"},
	} {
		if err := mustLoad(t, test.file).CheckCopies(test.nodes); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestALaterOverrideWinsHoweverItsListenerIsSpelt(t *testing.T) {
	values := mustLoad(t, "listener.name.sasl_ssl.ssl.client.auth=none\nlistener.name.sasl.ssl.ssl.client.auth=required")
	if got := ClientAuth.Get(values.ForListener("SASL_SSL")); got != ClientAuthRequired {
		t.Errorf("got %s", got)
	}
}
