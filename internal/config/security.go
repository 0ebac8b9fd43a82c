package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/security/certname"
)

// The settings of authentication. Read those that a listener may override from [Values.ForListener].
var (
	SASLMechanisms = listenerSetting(listOf("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"), Definition{
		Name: "sasl.enabled.mechanisms", Default: "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		Doc: "The mechanisms that a SASL listener offers.",
	})
	SASLMaxReceiveBytes = listenerSetting(intFrom(1024), Definition{
		Name: "sasl.server.max.receive.size", Default: "16384",
		Doc: "The largest request from a client that has yet to authenticate.",
	})
	maxReauthentication = listenerSetting(millis(longFrom(0)), Definition{
		Name: "connections.max.reauth.ms", Default: "0",
		Doc: "How long a SASL session lasts before its client must authenticate again; 0 is for ever.",
	})
	FailedAuthenticationDelay = brokerSetting(millis(intFrom(0)), Definition{
		Name: "connection.failed.authentication.delay.ms", Default: "100",
		Doc: "How long a client waits to learn that it failed to authenticate.",
	})
	AuthenticationTimeout = brokerSetting(millis(intFrom(1)), Definition{
		Name: "weir.authentication.timeout.ms", Default: "30000",
		Doc: "How long a new connection has to finish TLS and SASL.",
	})
)

// ClientAuth's values.
const (
	ClientAuthNone      = "none"
	ClientAuthRequested = "requested"
	ClientAuthRequired  = "required"
)

// The settings of TLS.
var (
	ClientAuth = listenerSetting(anyCase(oneOf(ClientAuthNone, ClientAuthRequested, ClientAuthRequired)), Definition{
		Name: "ssl.client.auth", Default: ClientAuthNone,
		Doc: "Whether clients show a certificate. As in Kafka, a `SASL_SSL` listener heeds only its own override.",
	})
	PrincipalRules = listenerSetting(kind[certname.Rules]{TypeString, "a list of DEFAULT or RULE:PATTERN/REPLACEMENT/, with L or U after it to change the case", certname.ParseRules}, Definition{
		Name: "ssl.principal.mapping.rules", Default: "DEFAULT",
		Doc: "How the subject of a client's certificate becomes a user's name.",
	})
	TLSVersions = listenerSetting(listOf("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"), Definition{
		Name: "ssl.enabled.protocols", Default: "TLSv1.2,TLSv1.3",
		Doc: "The versions of TLS to serve. Those before 1.2 may be listed, and are never served.",
	})
	CipherSuites = listenerSetting(listOf(), Definition{
		Name: "ssl.cipher.suites",
		Doc:  "The only [cipher suites](security.md#tls) to serve. Empty leaves the choice to Go.",
	})
	KeyStoreLocation = listenerSetting(anyText(), Definition{
		Name: "ssl.keystore.location", Unset: true,
		Doc: "The file with the broker's certificate, its chain and its key: PEM, PKCS12, JKS or JCEKS.",
	})
	KeyLocation = listenerSetting(anyText(), Definition{
		Name: "weir.ssl.key.location", Unset: true,
		Doc: "The PEM file with the key, where that is not in `ssl.keystore.location`.",
	})
	KeyStoreChain = listenerSetting(secret(), Definition{
		Name: "ssl.keystore.certificate.chain", Unset: true, Sensitive: true,
		Doc: "The certificate and its chain as PEM text, in place of a file.",
	})
	KeyStoreKey = listenerSetting(secret(), Definition{
		Name: "ssl.keystore.key", Unset: true, Sensitive: true,
		Doc: "The key as PEM text, in place of a file.",
	})
	KeyStorePassword = listenerSetting(secret(), Definition{
		Name: "ssl.keystore.password", Unset: true, Sensitive: true,
		Doc: "The password of a key store that is not PEM.",
	})
	KeyPassword = listenerSetting(secret(), Definition{
		Name: "ssl.key.password", Unset: true, Sensitive: true,
		Doc: "The password of an encrypted PEM key, or of a key that has its own within a key store.",
	})
	TrustStoreLocation = listenerSetting(anyText(), Definition{
		Name: "ssl.truststore.location", Unset: true,
		Doc: "The file with the authorities that sign clients' certificates: PEM, PKCS12, JKS or JCEKS.",
	})
	TrustStoreCertificates = listenerSetting(secret(), Definition{
		Name: "ssl.truststore.certificates", Unset: true, Sensitive: true,
		Doc: "The authorities that sign clients' certificates, as PEM text, in place of a file.",
	})
	TrustStorePassword = listenerSetting(secret(), Definition{
		Name: "ssl.truststore.password", Unset: true, Sensitive: true,
		Doc: "The password of a trust store that is not PEM.",
	})
	_ = listenerSetting(storeFormat(), Definition{Name: "ssl.keystore.type", Default: "JKS", Doc: "Not needed: Weir knows a key store's format by its content."})
	_ = listenerSetting(storeFormat(), Definition{Name: "ssl.truststore.type", Default: "JKS", Doc: "Not needed: Weir knows a trust store's format by its content."})

	HTTPOverTLS = brokerSetting(boolean(), Definition{
		Name: "weir.http.tls.enable", Default: "false",
		Doc: "Whether the HTTP address serves TLS. It takes the `ssl.` settings as a listener named `HTTP` would. Unless it is set, it [follows the listeners](security.md#http).",
	})
)

// HTTPListener is the name under which the HTTP side overrides settings.
const HTTPListener = "HTTP"

func secret() kind[string] {
	k := anyText()
	k.wire = TypePassword
	return k
}

func anyCase[T any](lower kind[T]) kind[T] {
	return kind[T]{lower.wire, lower.allowed, func(text string) (T, error) { return lower.parse(strings.ToLower(text)) }}
}

func storeFormat() kind[string] { return anyCase(oneOf("pem", "pkcs12", "jks", "jceks")) }

// SessionLifetime is how long a SASL session of a mechanism lasts on a listener, or 0 for ever.
func (v Values) SessionLifetime(listener, mechanism string) time.Duration {
	return maxReauthentication.Get(v.ForListener(listener).ForListener(listener + "." + mechanism))
}

// ClientAuthOf tells whether a listener's clients show a certificate.
func (v Values) ClientAuthOf(l Listener) string {
	if !l.UsesTLS() || l.UsesSASL() && !v.overridesFor(l.Name, ClientAuth.definition) {
		return ClientAuthNone
	}
	return ClientAuth.Get(v.ForListener(l.Name))
}

// HTTPClientAuth is [Values.ClientAuthOf] for the HTTP side. Without an override it takes a certificate where
// some listener takes that alone, and does not insist, so that a password and the probes work too.
func (v Values) HTTPClientAuth(served []Listener) string {
	logsInByCertificate := func(l Listener) bool { return !l.UsesSASL() && v.ClientAuthOf(l) != ClientAuthNone }
	switch {
	case !HTTPOverTLS.Get(v):
		return ClientAuthNone
	case v.overridesFor(HTTPListener, ClientAuth.definition):
		return ClientAuth.Get(v.ForListener(HTTPListener))
	case ClientAuth.Get(v) != ClientAuthNone && slices.ContainsFunc(served, logsInByCertificate):
		return ClientAuthRequested
	}
	return ClientAuthNone
}

// WithHTTPSLike returns v with the HTTP side serving TLS from a listener's stores.
func (v Values) WithHTTPSLike(l Listener) Values {
	node := v.ForListener(l.Name).layers()
	return Values{node: resolve(node.static.With(Broker, HTTPOverTLS.Name(), "true"), node.cluster, node.broker)}
}

func (v Values) checkSecurity(served []Listener) error {
	for _, l := range served {
		if l.UsesSASL() && len(SASLMechanisms.Get(v.ForListener(l.Name))) == 0 {
			return conflictf(namesOf(SASLMechanisms.definition),
				"sasl.enabled.mechanisms is empty, so nobody could use the listener %s; name a mechanism", l.Name)
		}
		if l.UsesTLS() {
			if err := v.checkTLS("listeners", l.Name, v.ClientAuthOf(l)); err != nil {
				return err
			}
		}
	}
	if HTTPOverTLS.Get(v) {
		return v.checkTLS(HTTPOverTLS.Name(), HTTPListener, v.HTTPClientAuth(served))
	}
	return nil
}

// checkTLS refuses TLS on a listener that lacks what it needs. Cause is the setting that asks for TLS.
func (v Values) checkTLS(cause, listener, clientAuth string) error {
	own := v.ForListener(listener)
	versions := TLSVersions.Get(own)
	switch {
	case cmp.Or(KeyStoreLocation.Get(own), KeyStoreChain.Get(own)) == "":
		return conflictf([]string{cause, KeyStoreLocation.Name()},
			"%s asks for TLS on %s, which has no certificate; give a PEM file with it and its key as ssl.keystore.location", cause, listener)
	case clientAuth != ClientAuthNone && cmp.Or(TrustStoreLocation.Get(own), TrustStoreCertificates.Get(own)) == "":
		// Kafka falls back on the system's authorities, any of which could then name a user.
		return conflictf(namesOf(ClientAuth.definition, TrustStoreLocation.definition),
			"ssl.client.auth asks the clients of %s for a certificate, but no authority is trusted; give one as ssl.truststore.location", listener)
	case len(versions) > 0 && !slices.Contains(versions, "TLSv1.2") && !slices.Contains(versions, "TLSv1.3"):
		return conflictf(namesOf(TLSVersions.definition), "ssl.enabled.protocols leaves %s no version that Weir serves; add TLSv1.2 or TLSv1.3", listener)
	}
	return nil
}
