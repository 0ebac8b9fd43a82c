package certs

import (
	"errors"
	"math/big"

	ber "github.com/go-asn1-ber/asn1-ber"
)

// element is one value of ASN.1. Key stores are in BER, whose open-ended lengths and strings in pieces encoding/asn1
// refuses. A child that is absent reads as an empty element, so a walk needs no check at each step.
type element struct{ *ber.Packet }

var errMalformed = errors.New("it is damaged, or cut short")

func absent() element {
	return element{ber.Encode(ber.ClassUniversal, ber.TypePrimitive, ber.TagEOC, nil, "")}
}

func parseBER(data []byte) (element, error) {
	packet, err := ber.DecodePacketErr(data)
	if err != nil {
		return absent(), errMalformed
	}
	return element{packet}, nil
}

func (e element) isSequence() bool {
	return e.ClassType == ber.ClassUniversal && e.Tag == ber.TagSequence
}

// at follows a path of indexes.
func (e element) at(path ...int) element {
	for _, i := range path {
		if i >= len(e.Children) {
			return absent()
		}
		e = element{e.Children[i]}
	}
	return e
}

func (e element) children() []element {
	children := make([]element, len(e.Children))
	for i := range children {
		children[i] = e.at(i)
	}
	return children
}

// content joins the pieces of a string.
func (e element) content() (joined []byte) {
	if e.TagType == ber.TypePrimitive {
		return e.Data.Bytes()
	}
	for _, child := range e.children() {
		joined = append(joined, child.content()...)
	}
	return joined
}

func (e element) integer() int64 { return new(big.Int).SetBytes(e.content()).Int64() }

// oid returns an object identifier in dotted form, or "".
func (e element) oid() string {
	if e.Tag != ber.TagObjectIdentifier {
		return ""
	}
	dotted, _ := e.Value.(string)
	return dotted
}
