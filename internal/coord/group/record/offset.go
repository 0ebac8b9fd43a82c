package record

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	offsetVersion = 4
	// Kafka stores a commit's own expiry time by falling back to version 1, which has
	// no topic id. Weir needs both, so it adds a tag that Kafka's readers skip.
	expiryTag = 10000
)

// Offset is a committed offset.
type Offset struct {
	Offset            int64
	LeaderEpoch       int32
	Metadata          string
	CommittedAtMillis int64
	// ExpiresAtMillis is 0 unless the commit chose its own retention.
	ExpiresAtMillis int64
	TopicID         [16]byte
}

// Encode returns the stored form.
func (o *Offset) Encode() []byte {
	value := kmsg.OffsetCommitValue{
		Version: offsetVersion, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch,
		Metadata: o.Metadata, CommitTimestamp: o.CommittedAtMillis, TopicID: o.TopicID,
	}
	if o.ExpiresAtMillis != 0 {
		value.UnknownTags.Set(expiryTag, binary.BigEndian.AppendUint64(nil, uint64(o.ExpiresAtMillis)))
	}
	const fixedBytes = 48
	return value.AppendTo(make([]byte, 0, fixedBytes+len(o.Metadata)))
}

// DecodeOffset parses what Offset.Encode wrote.
func DecodeOffset(data []byte) (Offset, error) {
	var value kmsg.OffsetCommitValue
	if err := value.ReadFrom(data); err != nil {
		return Offset{}, err
	}
	if value.Version != offsetVersion {
		return Offset{}, fmt.Errorf("the offset has version %d, which this version of Weir cannot read", value.Version)
	}
	offset := Offset{
		Offset: value.Offset, LeaderEpoch: value.LeaderEpoch, Metadata: value.Metadata,
		CommittedAtMillis: value.CommitTimestamp, TopicID: value.TopicID,
	}
	value.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == expiryTag && len(field) == 8 {
			offset.ExpiresAtMillis = int64(binary.BigEndian.Uint64(field))
		}
	})
	return offset, nil
}
