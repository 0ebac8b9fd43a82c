// Package certname turns the subject of a client's certificate into a user's name, exactly as Kafka does,
// so that ACLs and mapping rules carry over.
package certname

import (
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// keywords are the attributes that RFC 2253 names. Any other is written as its number.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET has the ending by which encoding/asn1 knows a set.
type attributeSET []attribute

// Subject writes an encoded name as Java's X500Principal.getName does. Go's own form has another order and other keywords.
// Only text in the old encodings BMPString and T61String differs: Java reads it as UTF-8, which can give two names one spelling.
func Subject(der []byte) (string, error) {
	var sets []attributeSET
	if rest, err := asn1.Unmarshal(der, &sets); err != nil || len(rest) > 0 {
		return "", errors.New("the certificate's subject cannot be read")
	}
	var parts []string
	for _, set := range slices.Backward(sets) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, a.String())
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a attribute) String() string {
	keyword, named := keywords[a.Type.String()]
	if !named {
		keyword = a.Type.String()
	}
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || !named || a.Value.Tag == asn1.TagNumericString {
		return keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
	}
	return keyword + "=" + escape(text)
}

func escape(text string) string {
	const blanks = " \r"
	start, end := len(text)-len(strings.TrimLeft(text, blanks)), len(strings.TrimRight(text, blanks))
	var escaped strings.Builder
	for i, character := range text {
		if character == 0 {
			escaped.WriteString(`\00`)
			continue
		}
		if i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, character) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(character)
	}
	return escaped.String()
}
