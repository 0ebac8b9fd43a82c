package seglog

import "fmt"

// DecodeIndex reads the content of an index file, up to the first damaged row.
func DecodeIndex(data []byte) ([]Mark, error) { return decodeTable(data, indexColumns, markOf) }

// DecodeAborted reads the content of an aborted-transaction index, up to the first
// damaged row.
func DecodeAborted(data []byte) ([]Aborted, error) {
	return decodeTable(data, abortedColumns, abortedOf)
}

func decodeTable[T any](data []byte, columns int, convert func(row) T) ([]T, error) {
	size := int((&table{columns: columns}).rowBytes())
	var entries []T
	for at := 0; at < len(data); at += size {
		if len(data)-at < size {
			return entries, fmt.Errorf("the row at byte %d is cut short", at)
		}
		r, err := decodeRow(data[at : at+size])
		if err != nil {
			return entries, fmt.Errorf("the row at byte %d: %w", at, err)
		}
		entries = append(entries, convert(r))
	}
	return entries, nil
}
