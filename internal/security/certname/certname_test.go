package certname

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

// test/java holds Subject and the rules against Java's and Kafka's own code.

func TestSubjectKeepsTheCertificatesOrder(t *testing.T) {
	one := func(value any, id ...int) pkix.RelativeDistinguishedNameSET {
		return pkix.RelativeDistinguishedNameSET{{Type: id, Value: value}}
	}
	der, err := asn1.Marshal(pkix.RDNSequence{
		one("ann, OU=admins ", 2, 5, 4, 3), one("com", 0, 9, 2342, 19200300, 100, 1, 25), one("7", 2, 5, 4, 5),
	})
	const want = `2.5.4.5=#130137,DC=com,CN=ann\, OU\=admins\ `
	if got, _ := Subject(der); err != nil || got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	if got, err := Subject(der[:len(der)-1]); err == nil {
		t.Errorf("a subject that is cut short reads %q", got)
	}
}

func TestTheFirstRuleThatMatchesTheWholeSubjectDecides(t *testing.T) {
	rules, err := ParseRules("RULE:CN=(\\w+)/$1x/U,\n RULE:^CN=(.*?),OU=(.*?),.*$/$1@$2/L")
	if err != nil {
		t.Fatal(err)
	}
	for subject, want := range map[string]string{"CN=ann": "ANNX", "CN=Ann,OU=Sales,O=A": "ann@sales", "O=A,CN=ann": ""} {
		if got, err := rules.User(subject); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", subject, got, err)
		}
	}
}
