package certs

// The marks of Java's object serialization that a sealed key uses.
const (
	javaNull      = 0x70
	javaReference = 0x71
	javaClass     = 0x72
	javaObject    = 0x73
	javaString    = 0x74
	javaArray     = 0x75
)

// skipSealedKey passes over a secret key, for which TLS has no use. It has no length before it: it is a serialized
// javax.crypto.SealedObject, whose fields are all strings or arrays of bytes.
func (r *jksReader) skipSealedKey() {
	const streamHeaderBytes = 4
	r.take(streamHeaderBytes)
	r.broken = r.broken || r.mark() != javaObject
	for fields := r.skipClass(); fields > 0 && !r.broken; fields-- {
		mark := r.mark()
		if mark == javaArray {
			r.skipClass()
			r.take(r.number())
		} else {
			r.skipStringAfter(mark)
		}
	}
}

func (r *jksReader) mark() (mark byte) {
	r.broken = r.broken || !r.rest.ReadUint8(&mark)
	return mark
}

// skipClass passes over the description of a class and of those that it extends, and counts their fields.
func (r *jksReader) skipClass() (fields int) {
	const versionAndFlagsBytes = 9
	mark := r.mark()
	for ; mark == javaClass && !r.broken; mark = r.mark() {
		r.skipText() // its name
		r.take(versionAndFlagsBytes)
		var count uint16
		r.broken = r.broken || !r.rest.ReadUint16(&count)
		for range count {
			r.mark()                    // the kind of field
			r.skipText()                // its name
			r.skipStringAfter(r.mark()) // its type
		}
		r.mark() // the end of the annotations
		fields += int(count)
	}
	r.skipStringAfter(mark) // the list ends in a null, or in a reference to a class that came before
	return fields
}

// skipStringAfter passes over a string, a reference or a null.
func (r *jksReader) skipStringAfter(mark byte) {
	switch mark {
	case javaString:
		r.skipText()
	case javaReference:
		r.number()
	case javaNull:
	default:
		r.broken = true
	}
}
