package certs

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	ber "github.com/go-asn1-ber/asn1-ber"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

const storePassword, keyPassword = "store-secret", "key-secret"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stored names one of the stores that testdata/make.sh writes.
func stored(name, password string) Store {
	return Store{File: filepath.Join("testdata", name), Password: password}
}

func saved(t *testing.T, data []byte, password string) Store {
	path := filepath.Join(t.TempDir(), "store")
	must(0, os.WriteFile(path, data, 0o600))
	return Store{File: path, Password: password}
}

// shake returns the name on the server's certificate, once each side has accepted the other.
func shake(t *testing.T, server, client *tls.Config) (string, error) {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		conn := must(listener.Accept())
		defer conn.Close()
		served <- tls.Server(conn, server).HandshakeContext(t.Context())
	}()
	conn, err := (&tls.Dialer{Config: client}).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		return "", errors.Join(err, <-served)
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName, <-served
}

func servedBy(t *testing.T, keys Store, host string) (string, error) {
	source, err := NewSource(keys, Store{}, slog.Default())
	if err != nil {
		return "", err
	}
	return shake(t, source.Server(new(tls.Config)), &tls.Config{ServerName: host, RootCAs: must(stored("ca.pem", "").Certificates())})
}

// openEnded writes an element as Bouncy Castle does, with no length on what is constructed.
func openEnded(e element) []byte {
	const constructed, pieceBytes = 0x20, 500
	whole := e.Bytes()
	encoded := []byte{whole[0] | constructed, 0x80}
	switch {
	case e.TagType == ber.TypeConstructed:
		for _, child := range e.children() {
			encoded = append(encoded, openEnded(child)...)
		}
	case e.Tag == ber.TagOctetString && len(whole) > 2*pieceBytes:
		for piece := range slices.Chunk(e.content(), pieceBytes) {
			encoded = append(encoded, must(asn1.Marshal(piece))...)
		}
	default:
		return whole
	}
	return append(encoded, 0, 0)
}

func TestEveryKindOfKeyStoreServesItsLeaf(t *testing.T) {
	pair := must(stored("openssl.p12", storePassword).KeyPair())
	authority := must(x509.ParseCertificate(pair.Certificate[1]))
	stores := map[string]Store{
		"no password":           stored("empty-password.p12", ""),
		"a key's own password":  {File: "testdata/key-password.jks", Password: "pässwörd-密", KeyPassword: keyPassword},
		"the authority first":   saved(t, must(pkcs12.Modern.Encode(pair.PrivateKey, authority, []*x509.Certificate{pair.Leaf}, "p")), "p"),
		"PBMAC1":                saved(t, must(pkcs12.Modern2026.Encode(pair.PrivateKey, pair.Leaf, nil, "p")), "p"),
		"BER":                   saved(t, openEnded(must(parseBER(must(os.ReadFile("testdata/java8.p12"))))), storePassword),
		"PEM with old labels":   {Text: strings.ReplaceAll(string(must(os.ReadFile("testdata/authority-first.pem"))), " CERTIFICATE-", " X509 CERTIFICATE-")},
		"PEM with escaped ends": {Text: strings.ReplaceAll(string(must(os.ReadFile("testdata/authority-first.pem"))), "\n", `\n`)},
	}
	for _, name := range []string{
		"authority-first.p12", "java8.p12", "openssl.p12", "plain.p12", "two-keys.p12", "both.jks", "both.jceks", "authority-first.pem",
		"rc4.p12", "rc4-40.p12", "secret-keys.jceks", "negative-serial.p12",
	} {
		stores[name] = stored(name, storePassword)
	}
	for _, name := range []string{"encrypted-aes.pem", "encrypted-3des.pem", "encrypted-des.pem"} {
		stores[name] = Store{File: "testdata/" + name, KeyPassword: keyPassword}
	}
	for name, store := range stores {
		if got, err := servedBy(t, store, "leaf.test"); got != "leaf" || err != nil {
			t.Errorf("%s: served by %q, %v", name, got, err)
		}
	}
	if got, err := servedBy(t, stores["two-keys.p12"], "second.test"); got != "second" || err != nil {
		t.Errorf("the second key: served by %q, %v", got, err)
	}
}

// A key is tried with ssl.key.password first, even if that is empty. Under RC4 any password decrypts it to something.
func TestAWrongPasswordNeverHidesTheRightOne(t *testing.T) {
	type parameters struct {
		Salt       []byte
		Iterations int
	}
	type algorithm struct {
		ID         asn1.ObjectIdentifier
		Parameters parameters
	}
	withRC4 := algorithm{asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 1}, parameters{[]byte("the salt"), 1}}
	plain := must(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	hidden := must(decrypt(must(parseBER(must(asn1.Marshal(withRC4)))), storePassword, plain)) // RC4 is its own inverse
	key := storedKey{encrypted: true, encoded: must(asn1.Marshal(struct {
		Algorithm algorithm
		Data      []byte
	}{withRC4, hidden}))}
	for wrong := range 5000 {
		if _, err := key.open([]string{strconv.Itoa(wrong), storePassword}); err != nil {
			t.Fatalf("after the password %d: %v", wrong, err)
		}
	}
}

func TestATrustStoreTrustsWhatJavaDoes(t *testing.T) {
	second := must(must(stored("two-keys.p12", storePassword).read()).keyPairs())
	signed := second[slices.IndexFunc(second, func(pair tls.Certificate) bool { return pair.Leaf.Subject.CommonName == "second" })].Leaf
	for store, trustsTheAuthority := range map[Store]bool{
		stored("trust.p12", storePassword):           true,
		stored("trust-open.p12", ""):                 true,
		stored("trust-open.p12", "changeit"):         true,
		stored("trust-openssl.p12", storePassword):   true,
		stored("authority-first.p12", storePassword): true,
		stored("java8.p12", storePassword):           true,
		stored("rc4.p12", storePassword):             true,
		stored("secret-keys.jceks", storePassword):   true,
		stored("both.jks", ""):                       true,
		stored("both.jceks", storePassword):          true,
		// These have it only in a key's chain.
		stored("openssl.p12", storePassword): false,
		stored("key-password.jks", ""):       false,
	} {
		pool, err := store.Certificates()
		if err != nil {
			t.Errorf("%s: %v", store.File, err)
			continue
		}
		if _, err := signed.Verify(x509.VerifyOptions{Roots: pool}); (err == nil) != trustsTheAuthority {
			t.Errorf("%s: verifying gave %v", store.File, err)
		}
	}
}

func TestAnAuthorityWithAnRSAPSSKeyIsTrusted(t *testing.T) {
	source := must(NewSource(stored("signed-by-pss.p12", storePassword), stored("RSASSA-PSS.p12", storePassword), slog.Default()))
	mutual := source.Server(&tls.Config{ClientAuth: tls.RequireAndVerifyClientCert})
	if got, err := shake(t, mutual, source.Client("leaf.test")); got != "leaf" || err != nil {
		t.Errorf("served by %q, %v", got, err)
	}
}

func TestAStoreThatCannotServeIsRefused(t *testing.T) {
	pair := must(stored("openssl.p12", storePassword).KeyPair())
	authority := must(x509.ParseCertificate(pair.Certificate[1]))
	java, mismatchedJKS := keystore.New(), new(bytes.Buffer)
	must(0, java.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{
		PrivateKey: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey)), CertificateChain: []keystore.Certificate{{Type: "X509", Content: authority.Raw}},
	}, []byte(storePassword)))
	must(0, java.Store(mismatchedJKS, []byte(storePassword)))
	for store, want := range map[Store]string{
		stored("mismatch.pem", ""):                                                      "does not match",
		saved(t, mismatchedJKS.Bytes(), storePassword):                                  "does not match",
		saved(t, must(pkcs12.Modern.Encode(pair.PrivateKey, authority, nil, "p")), "p"): "does not match",
		stored("java8.p12", "mistyped"):                                                 "the password is wrong",
		stored("both.jks", "mistyped"):                                                  "the password is wrong",
		stored("key-password.jks", "pässwörd-密"):                                        "the password for it is missing or wrong",
		stored("encrypted-aes.pem", ""):                                                 "the password for it is missing or wrong",
		stored("trust.p12", storePassword):                                              "holds no private key",
		stored("DSA.p12", storePassword):                                                "a DSA key, which Weir's TLS cannot sign with; make an RSA",
		stored("RSASSA-PSS.p12", storePassword):                                         "an RSASSA-PSS key, which Weir's TLS cannot sign with; make an RSA",
		stored("Ed448.p12", storePassword):                                              "an Ed448 key, which Weir's TLS cannot sign with; make an RSA",
		saved(t, authority.Raw, ""):                                                     "no PKCS12 store",
	} {
		if _, err := NewSource(store, Store{}, slog.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", store.File, err, want)
		}
	}
}

func TestAStoreThatIsCutShortOrChangedIsRefused(t *testing.T) {
	for _, name := range []string{"plain.p12", "both.jks", "secret-keys.jceks"} {
		whole := must(os.ReadFile("testdata/" + name))
		for at := 4; at < len(whole)-32; at += 7 {
			changed := slices.Clone(whole)
			changed[at] ^= 0x81
			for _, data := range [][]byte{whole[:at], changed} {
				// The outermost tags of PKCS12 are beyond its MAC.
				const envelopeBytes = 32
				_, err := content{Store: Store{Password: storePassword}, data: string(data)}.keyPairs()
				if err == nil && at > envelopeBytes && at < len(whole)-128 {
					t.Errorf("%s is accepted with damage at byte %d", name, at)
				}
			}
		}
	}
}

func TestOnlyTheSameSecretIsAdmitted(t *testing.T) {
	const secret = "sixteen bytes ok"
	one, two, stranger := must(FromSecret(secret)), must(FromSecret(secret)), must(FromSecret(secret+"!"))
	if _, err := shake(t, one, two); err != nil {
		t.Errorf("the same secret: %v", err)
	}
	trusting, anonymous := stranger.Clone(), two.Clone()
	trusting.RootCAs, anonymous.Certificates = two.RootCAs, nil
	for name, client := range map[string]*tls.Config{"another secret": stranger, "another secret, trusting this": trusting, "no certificate": anonymous} {
		if _, err := shake(t, one, client); err == nil {
			t.Errorf("%s is admitted", name)
		}
	}
	if _, err := FromSecret("hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a short secret gave %v", err)
	}
}
