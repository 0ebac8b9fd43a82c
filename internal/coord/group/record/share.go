package record

// ShareEpoch is a share group's epoch, with a digest of the topics that it
// subscribed to at that epoch.
type ShareEpoch struct {
	Epoch      int32
	TopicsHash int64
}

func (v *ShareEpoch) fields(c *codec) {
	c.int32(&v.Epoch)
	c.int64(&v.TopicsHash)
	c.noTags()
}

// ShareMember is what a share group's member has said about itself.
type ShareMember struct {
	RackID               *string
	ClientID, ClientHost string
	Topics               []string
}

func (v *ShareMember) fields(c *codec) {
	c.nullableString(&v.RackID)
	c.string(&v.ClientID)
	c.string(&v.ClientHost)
	array(c, &v.Topics, (*codec).string)
	c.noTags()
}

// ShareCurrent is what a share group's member was last given.
type ShareCurrent struct {
	Epoch, PreviousEpoch int32
	Assigned             []TopicPartitions
}

func (v *ShareCurrent) fields(c *codec) {
	var alwaysStable int8
	c.int32(&v.Epoch)
	c.int32(&v.PreviousEpoch)
	c.int8(&alwaysStable)
	array(c, &v.Assigned, topicPartitions)
	c.noTags()
}
