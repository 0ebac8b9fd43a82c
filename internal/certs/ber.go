package certs

import (
	"encoding/asn1"
	"errors"
	"math/big"
)

// element is one value of ASN.1. Key stores are in BER, whose open-ended lengths and strings in pieces encoding/asn1
// refuses. A child that is absent reads as the zero element, so a walk needs no check at each step.
type element struct {
	tag      byte
	content  []byte // of a primitive
	children []element
}

const (
	tagSequence = 0x30
	constructed = 0x20
)

var errMalformed = errors.New("it is damaged, or cut short")

func parseBER(data []byte) (element, error) {
	const maxDepth = 32
	parsed, _, err := parseElement(data, maxDepth)
	return parsed, err
}

func parseElement(data []byte, depthLeft int) (e element, rest []byte, err error) {
	const openEnded, maxLengthBytes = 0x80, 4
	if len(data) < 2 || depthLeft == 0 {
		return e, nil, errMalformed
	}
	e.tag, rest = data[0], data[2:]
	length := int64(data[1])
	isOpen := length == openEnded && e.tag&constructed != 0
	if length >= openEnded {
		count := int(length - openEnded)
		if count > maxLengthBytes || count > len(rest) {
			return e, nil, errMalformed
		}
		length = new(big.Int).SetBytes(rest[:count]).Int64()
		rest = rest[count:]
	}
	if isOpen {
		length = int64(len(rest))
	}
	if length > int64(len(rest)) {
		return e, nil, errMalformed
	}
	body, rest := rest[:length], rest[length:]
	if e.tag&constructed == 0 {
		e.content = body
		return e, rest, nil
	}
	for isOpen || len(body) > 0 {
		var child element
		child, body, err = parseElement(body, depthLeft-1)
		if err != nil {
			return e, nil, err
		}
		if isOpen && child.tag == 0 {
			return e, body, nil
		}
		e.children = append(e.children, child)
	}
	return e, rest, nil
}

// at follows a path of indexes.
func (e element) at(path ...int) element {
	for _, i := range path {
		if i >= len(e.children) {
			return element{}
		}
		e = e.children[i]
	}
	return e
}

// bytes joins the pieces of a string.
func (e element) bytes() []byte {
	joined := append([]byte(nil), e.content...)
	for _, child := range e.children {
		joined = append(joined, child.bytes()...)
	}
	return joined
}

func (e element) integer() int64 { return new(big.Int).SetBytes(e.content).Int64() }

// oid returns an object identifier in dotted form, or "".
func (e element) oid() string {
	var id asn1.ObjectIdentifier
	if _, err := asn1.Unmarshal(e.encode(), &id); err != nil {
		return ""
	}
	return id.String()
}

// encode writes the element with definite lengths.
func (e element) encode() []byte {
	const classShift, numberMask = 6, 0x1f
	body := e.content
	for _, child := range e.children {
		body = append(body, child.encode()...)
	}
	// A raw value has nothing that could fail.
	encoded, _ := asn1.Marshal(asn1.RawValue{Class: int(e.tag >> classShift), Tag: int(e.tag & numberMask), IsCompound: e.tag&constructed != 0, Bytes: body})
	return encoded
}
