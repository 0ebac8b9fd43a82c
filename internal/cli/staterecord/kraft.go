package staterecord

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// ClusterMetadata shows the value of a record in Kafka's __cluster_metadata.
func ClusterMetadata(value []byte) ([]byte, error) { return framed("metadata", value) }

// RemoteLogMetadata shows the value of a record in Kafka's __remote_log_metadata.
func RemoteLogMetadata(value []byte) ([]byte, error) { return framed("remote", value) }

// framed reads a value that begins with three varints: the version of this frame, a type, and that type's version.
func framed(family string, value []byte) ([]byte, error) {
	const knownFrame = 1
	in := &kbin.Reader{Src: value}
	if frame := in.Uvarint(); frame != knownFrame {
		return nil, fmt.Errorf("the record has the frame version %d, so it is not from this log of Kafka's", frame)
	}
	key := layoutKey{family, int(in.Uvarint())}
	version := int(in.Uvarint())
	name, fields, err := readByLayout(key, version, in)
	if err != nil {
		return nil, err
	}
	return object{"type", name, "version", version, "data", fields}.MarshalJSON()
}

// KRaftControl shows a control record of Kafka's metadata log, such as a change of leader, after its name.
func KRaftControl(key, value []byte) ([]byte, error) {
	keyReader := &kbin.Reader{Src: key}
	keyReader.Int16() // the key's version
	version := (&kbin.Reader{Src: value}).Int16()
	name, fields, err := readByLayout(layoutKey{"control", int(keyReader.Int16())}, int(version), &kbin.Reader{Src: value})
	if err != nil {
		return nil, err
	}
	text, err := fields.MarshalJSON()
	return fmt.Appendf(nil, "%s %s", name, text), err
}
