package meta

import "bytes"

// DeletedTopic returns the name of the topic that the record deletes, if it deletes one.
func (r Record) DeletedTopic() (name string, ok bool) {
	rest, isTopic := bytes.CutPrefix(r.Key, key(topicRecord, ""))
	return string(rest), isTopic && r.Value == nil
}
