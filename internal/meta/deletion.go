package meta

import "bytes"

// Topic returns the name of the topic that the record is about, if it is about one. A nil Value deletes it.
func (r Record) Topic() (name string, ok bool) {
	rest, isTopic := bytes.CutPrefix(r.Key, key(topicRecord, ""))
	return string(rest), isTopic
}
