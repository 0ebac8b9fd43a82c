package config

import (
	"strings"
	"testing"
)

func TestSecurityThatWouldNotHoldIsRefused(t *testing.T) {
	const tls = "listeners=SSL://:1\nssl.keystore.location=node.pem\n"
	for file, want := range map[string]string{
		"weir.http.tls.enable=true":                                           "asks for TLS on HTTP, which has no certificate",
		tls + "ssl.client.auth=required":                                      "no authority is trusted",
		tls + "ssl.client.auth=requierd":                                      "must be one of none, requested, required",
		tls + "listener.name.ssl.ssl.client.auth=yes":                         "must be one of none, requested, required",
		tls + "listener.name.sls.ssl.client.auth=required":                    "a listener that does not exist",
		tls + "ssl.enabled.protocols=TLSv1.1":                                 "no version that Weir serves",
		tls + "ssl.principal.mapping.rules=RULE:CN=(.*)/$1":                   "must list DEFAULT or RULE",
		tls + "principal.builder.class=com.example.Builder":                   "cannot run Java classes",
		"sasl.enabled.mechanisms=PLAIN,GSSAPI":                                "list of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512",
		"listeners=SASL_PLAINTEXT://:1\nsasl.enabled.mechanisms=":             "nobody could use",
		`listener.name.a.plain.sasl.jaas.config=M required user_a="hunter2";`: "a login module that Weir lacks",
	} {
		if _, _, err := load(file); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

func TestTheEnvironmentOverridesAListenerWithAnUnderscore(t *testing.T) {
	for _, name := range []string{"SASL_PLAINTEXT", "SASL__PLAINTEXT"} {
		values, ignored, err := Load(ParseEnvironment([]string{"KAFKA_LISTENER_NAME_" + name + "_SASL_ENABLED_MECHANISMS=PLAIN"}))
		if err != nil || len(ignored) > 0 {
			t.Fatal(err, ignored)
		}
		if own, other := SASLMechanisms.Get(values.ForListener("SASL_PLAINTEXT")), SASLMechanisms.Get(values.ForListener("SASL_SSL")); len(own) != 1 || len(other) != 3 {
			t.Errorf("%s: the listener offers %v, and another %v", name, own, other)
		}
	}
}

func TestAKeyThatSpillsOverLinesIsNotRepeated(t *testing.T) {
	_, ignored, err := load("ssl.keystore.key=-----BEGIN PRIVATE KEY-----\naHVudGVyMgAA\naHVudGVyMg==\n")
	if err != nil || len(ignored) != 2 || strings.Contains(strings.Join(ignored, ""), "aHVudGVyMg") {
		t.Errorf("got %q, %v", ignored, err)
	}
}
