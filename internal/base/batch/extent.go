package batch

// Extent is the offsets that some fetched batches cover. It is zero if none of them is whole.
type Extent struct {
	First, End int64
	// TransactionsEnd is where the last transactional one ends, or 0.
	TransactionsEnd int64
}

// ExtentOf reads only headers. It also knows the messages of formats 0 and 1, which another cluster may
// hold: each begins with its last offset and its length, in the places where a batch has its first offset and its length.
func ExtentOf(data []byte) (extent Extent) {
	for len(data) > atMagic {
		b := Batch(data)
		isOld := b[atMagic] < magic
		if b.Size() > int64(len(data)) || b.Size() <= atMagic || !isOld && b.Size() < HeaderBytes {
			break
		}
		if extent.End == 0 {
			extent.First = b.BaseOffset()
		}
		extent.End = b.BaseOffset() + 1
		if !isOld {
			extent.End = b.NextOffset()
		}
		if !isOld && b.Transactional() {
			extent.TransactionsEnd = extent.End
		}
		data = data[b.Size():]
	}
	return extent
}
