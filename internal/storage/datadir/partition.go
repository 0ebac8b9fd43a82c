package datadir

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// PartitionID tells a partition from all others, even those of an earlier topic of the same name.
type PartitionID struct {
	Topic [16]byte
	Index int32
}

// PartitionDir puts the topic's id in the directory's name, so that a topic that is
// made again can never meet the files of the old one.
func PartitionDir(topic string, id PartitionID) string {
	return fmt.Sprintf("%s-%d.%x", TopicPrefix(topic), id.Index, id.Topic)
}

// TopicPrefix is how the directories of a topic's partitions begin.
func TopicPrefix(topic string) string {
	const maxNameBytes = 200 // leaves room for the rest within a file name's 255
	return Topics + "/" + topic[:min(len(topic), maxNameBytes)]
}

// ParsePartitionDir undoes PartitionDir, but for the end of a very long name.
func ParsePartitionDir(dir string) (topic string, id PartitionID, ok bool) {
	name := strings.TrimPrefix(dir, Topics+"/")
	dash := strings.LastIndexByte(name, '-')
	indexText, idText, _ := strings.Cut(name[dash+1:], ".")
	idText, _, _ = strings.Cut(idText, ".") // a replica that came later has its serial there
	index, _ := strconv.ParseInt(indexText, 10, 32)
	topicID, _ := hex.DecodeString(idText)
	copy(id.Topic[:], topicID)
	topic, id.Index = name[:max(dash, 0)], int32(index)
	return topic, id, strings.HasPrefix(dir+".", PartitionDir(topic, id)+".")
}

// ReplicaDir is the directory of a replica with the given serial, in a partition whose first replicas had
// firstSerial. One that came later has its serial in the name, and so never meets the files of one that was removed.
func ReplicaDir(partitionDir string, serial, firstSerial int32) string {
	if serial == firstSerial {
		return partitionDir
	}
	return fmt.Sprintf("%s.%x", partitionDir, serial)
}
