package config

import (
	"fmt"
	"slices"
	"strings"
)

// unhonoured has the settings of Kafka's that Weir lacks, and that bear on who may connect or on how data is kept.
// Each stops the start, unless it is empty or has a value under which Kafka does what Weir does.
var unhonoured = map[string]struct {
	reason   string
	harmless []string
}{
	"principal.builder.class":            {noIdentityClasses, []string{"org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"}},
	"sasl.server.callback.handler.class": {noIdentityClasses, []string{"org.apache.kafka.common.security.plain.internals.PlainServerCallbackHandler"}},
	"ssl.engine.factory.class":           {noIdentityClasses, []string{"org.apache.kafka.common.security.ssl.DefaultSslEngineFactory"}},
	"security.providers":                 {noIdentityClasses, nil},
	"ssl.provider":                       {noIdentityClasses, []string{"SunJSSE"}},
	"ssl.keymanager.algorithm":           {noIdentityClasses, javasOwnAlgorithms},
	"ssl.trustmanager.algorithm":         {noIdentityClasses, javasOwnAlgorithms},

	"sasl.kerberos.service.name":             {"Weir has no Kerberos", nil},
	"sasl.kerberos.principal.to.local.rules": {"Weir has no Kerberos", []string{"DEFAULT"}},
	"sasl.oauthbearer.jwks.endpoint.url":     {"Weir has no OAUTHBEARER", nil},
	"sasl.oauthbearer.expected.audience":     {"Weir has no OAUTHBEARER", nil},
	"sasl.oauthbearer.expected.issuer":       {"Weir has no OAUTHBEARER", nil},
	"delegation.token.secret.key":            {"Weir has no delegation tokens", nil},

	"create.topic.policy.class.name":   {noPolicyClasses, nil},
	"alter.config.policy.class.name":   {noPolicyClasses, nil},
	"remote.log.storage.system.enable": {"Weir has no tiered storage, so nothing would be copied off this disk", []string{"false"}},
	"log.cleaner.enable":               {"Weir compacts every topic whose cleanup.policy says so, and would drop records that Kafka keeps", []string{"true"}},
}

const (
	noIdentityClasses = "Weir cannot run Java classes, so it would not decide who a client is as this one does"
	noPolicyClasses   = "Weir cannot run Java classes, so the policy would not be enforced"
)

var javasOwnAlgorithms = []string{"SunX509", "NewSunX509", "PKIX", "X509"}

// isForUnlistedMechanism tells a setting of Kerberos or OAuth that Kafka would not read either, as the mechanisms are
// listed. A list that has one of those two is refused.
func isForUnlistedMechanism(name string, assignments []Assignment) bool {
	setting := withoutListener(name)
	isListed := slices.ContainsFunc(assignments, func(a Assignment) bool { return a.Name == SASLMechanisms.Name() })
	_, isKnown := unhonoured[setting]
	return isListed && isKnown && (strings.HasPrefix(setting, "sasl.kerberos.") || strings.HasPrefix(setting, "sasl.oauthbearer."))
}

// refuseUnhonoured judges a name of Kafka's that has no row in the table. It may have a listener's prefix.
func refuseUnhonoured(name, value string) error {
	setting := withoutListener(name)
	rule, listed := unhonoured[setting]
	isHarmless := slices.ContainsFunc(rule.harmless, func(harmless string) bool { return strings.EqualFold(harmless, value) })
	var reason string
	switch {
	case value == "" || isHarmless:
		return nil
	case setting == "":
		return fmt.Errorf("%.200s is not listener.name.NAME. and a setting; correct it, or remove it", name)
	case listed:
		reason = rule.reason
	case Lookup(Broker, setting) != nil && isGuarded(setting):
		reason = "Weir takes " + setting + " only for all listeners together"
	default:
		return nil
	}
	return fmt.Errorf("%.200s cannot be honoured: %s; remove the setting to run without it", name, reason)
}

// checkProtocolsMeant refuses a setting that asks for a secure protocol which no listener has. Kafka refuses some
// of these and ignores the others, but whoever wrote one expects a lock.
func (v Values) checkProtocolsMeant(assignments []Assignment) error {
	served, err := v.Listeners()
	if err != nil {
		return err
	}
	for _, name := range []string{"security.inter.broker.protocol", "security.protocol", "inter.broker.listener.name"} {
		protocol := "PLAINTEXT"
		for _, a := range assignments {
			if a.Name == name {
				protocol = strings.ToUpper(strings.TrimSpace(a.Value))
			}
		}
		if name == "inter.broker.listener.name" {
			protocol, _ = v.protocolOf(protocol) // a name that gives no protocol asks for no lock
		}
		isServed := slices.ContainsFunc(served, func(l Listener) bool { return l.Protocol == protocol })
		if protocol != "PLAINTEXT" && protocol != "" && !isServed {
			return conflictf([]string{name, listeners.Name()},
				"%s asks for %.40q, which no listener speaks; give the protocol in listeners, as in SASL_SSL://HOST:PORT", name, protocol)
		}
	}
	usesTLS := HTTPOverTLS.Get(v) || ClusterOverTLS.Get(v)
	if ClientAuth.Get(v) == ClientAuthRequired && !v.ChoosesProtocol() && !usesTLS {
		return conflictf(namesOf(ClientAuth.definition, listeners.definition),
			"ssl.client.auth is required, and the default listener has no TLS, so it would admit anybody; set listeners, as in SSL://HOST:PORT")
	}
	return nil
}
