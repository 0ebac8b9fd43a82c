package record

import "github.com/twmb/franz-go/pkg/kbin"

// ConsumerEpoch is a consumer group's epoch, with a digest of the topics that it
// subscribed to at that epoch.
type ConsumerEpoch struct {
	Epoch      int32
	TopicsHash int64
}

func (v *ConsumerEpoch) fields(c *codec) {
	c.int32(&v.Epoch)
	c.tags(v.TopicsHash != 0, func(c *codec) { c.int64(&v.TopicsHash) })
}

// ConsumerMember is what a member has said about itself.
type ConsumerMember struct {
	InstanceID, RackID     *string
	ClientID, ClientHost   string
	Topics                 []string
	Regex                  *string
	RebalanceTimeoutMillis int32
	Assignor               *string
	// Classic is set for a member that speaks the classic protocol.
	Classic *ClassicMember
}

func (v *ConsumerMember) fields(c *codec) {
	c.nullableString(&v.InstanceID)
	c.nullableString(&v.RackID)
	c.string(&v.ClientID)
	c.string(&v.ClientHost)
	array(c, &v.Topics, (*codec).string)
	c.nullableString(&v.Regex)
	c.int32(&v.RebalanceTimeoutMillis)
	c.nullableString(&v.Assignor)
	c.tags(true, func(c *codec) {
		// A tagged struct starts with 1, or is the single byte 0 when null.
		// Kafka writes the null, since its readers take a missing tag for an empty struct.
		var present uint32
		if v.Classic != nil {
			present = 1
		}
		field(c, &present, (*kbin.Reader).Uvarint, kbin.AppendUvarint)
		if present == 0 {
			return
		}
		if v.Classic == nil {
			v.Classic = new(ClassicMember)
		}
		v.Classic.fields(c)
	})
}

// ClassicMember is what a classic member of a consumer group sent in JoinGroup.
type ClassicMember struct {
	SessionTimeoutMillis int32
	Protocols            []Protocol
}

// Protocol is one of the assignment strategies that a classic member offers.
type Protocol struct {
	Name     string
	Metadata []byte
}

func (v *ClassicMember) fields(c *codec) {
	c.int32(&v.SessionTimeoutMillis)
	array(c, &v.Protocols, func(c *codec, protocol *Protocol) {
		c.string(&protocol.Name)
		c.bytes(&protocol.Metadata)
		c.noTags()
	})
	c.noTags()
}

// TargetEpoch is the group epoch for which the target assignment was computed.
type TargetEpoch struct {
	Epoch            int32
	ComputedAtMillis int64
}

func (v *TargetEpoch) fields(c *codec) {
	c.int32(&v.Epoch)
	c.tags(v.ComputedAtMillis != 0, func(c *codec) { c.int64(&v.ComputedAtMillis) })
}

// TopicPartitions is some partitions of one topic.
type TopicPartitions struct {
	TopicID    [16]byte
	Partitions []int32
	// Epochs holds, in a current assignment only, the member epoch at which each
	// partition was given.
	Epochs []int32
}

func topicPartitions(c *codec, v *TopicPartitions) {
	c.uuid(&v.TopicID)
	array(c, &v.Partitions, (*codec).int32)
	c.tags(v.Epochs != nil, func(c *codec) { array(c, &v.Epochs, (*codec).int32) })
}

// Target is one member's part of the target assignment.
type Target struct{ Topics []TopicPartitions }

func (v *Target) fields(c *codec) {
	array(c, &v.Topics, topicPartitions)
	c.noTags()
}

// ConsumerCurrent is how far a member has come towards its target.
type ConsumerCurrent struct {
	Epoch, PreviousEpoch int32
	State                int8
	Assigned, Revoking   []TopicPartitions
}

func (v *ConsumerCurrent) fields(c *codec) {
	c.int32(&v.Epoch)
	c.int32(&v.PreviousEpoch)
	c.int8(&v.State)
	array(c, &v.Assigned, topicPartitions)
	array(c, &v.Revoking, topicPartitions)
	c.noTags()
}

// ConsumerRegex is the topics that a regular expression matched.
type ConsumerRegex struct {
	Topics           []string
	MetadataVersion  int64
	ResolvedAtMillis int64
}

func (v *ConsumerRegex) fields(c *codec) {
	array(c, &v.Topics, (*codec).string)
	c.int64(&v.MetadataVersion)
	c.int64(&v.ResolvedAtMillis)
	c.noTags()
}
