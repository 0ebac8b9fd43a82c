package dumplog

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// readTable returns the rows of an index up to the first that is damaged.
func readTable[Row any](path string, decode func([]byte) ([]Row, error)) ([]Row, error) {
	data, err := command.ReadFile(path)
	if _, named := errors.AsType[*os.PathError](err); named {
		return nil, errors.Unwrap(err)
	} else if err != nil {
		return nil, err
	}
	rows, err := decode(data)
	if err != nil && len(rows) == 0 {
		err = fmt.Errorf("%w; it is damaged, or is one of Kafka's indexes, which only kafka-dump-log.sh reads", err)
	}
	return rows, err
}

func (d *dumper) dumpAborted(path string) error {
	transactions, err := readTable(path, seglog.DecodeAborted)
	for _, each := range transactions {
		d.out.Linef("version: 0 producerId: %d firstOffset: %d lastOffset: %d lastStableOffset: %d",
			each.ProducerID, each.FirstOffset, each.MarkerOffset, each.StableOffset)
	}
	return err
}

func (d *dumper) dumpIndex(path string) error {
	marks, err := readTable(path, seglog.DecodeIndex)
	for i, mark := range marks {
		if !d.verifyOnly && !d.sanityOnly {
			d.out.Linef("offset: %d position: %d maxTimestampBefore: %d", mark.Offset, mark.Position, mark.MaxTimestamp)
		}
		if i > 0 && (mark.Offset < marks[i-1].Offset || mark.Position < marks[i-1].Position) {
			err = command.FirstError(err, fmt.Errorf("the entry for offset %d is out of order", mark.Offset))
		}
	}
	switch {
	case err != nil:
		return err
	case len(marks) == 0:
		d.out.Linef("%s is empty.", path)
	case d.sanityOnly:
		d.out.Linef("%s passed sanity check.", path)
	default:
		return verifyIndex(marks, strings.TrimSuffix(path, seglog.IndexSuffix)+seglog.DataSuffix)
	}
	return nil
}

// verifyIndex checks that each mark lies between two batches, and gives the offset that follows the first of them.
func verifyIndex(marks []seglog.Mark, logPath string) error {
	log, err := os.Open(logPath)
	if err != nil {
		return fmt.Errorf("cannot check it against its log: %w", err)
	}
	defer log.Close()
	header := make(batch.Batch, batch.HeaderBytes)
	position := int64(0)
	for _, mark := range marks {
		for position < mark.Position {
			if _, err := log.ReadAt(header, position); err != nil || header.CheckHeader() != nil {
				return fmt.Errorf("the entry for offset %d lies beyond the readable part of %s, which ends at position %d", mark.Offset, logPath, position)
			}
			position += header.Size()
		}
		if position != mark.Position || position > 0 && header.NextOffset() != mark.Offset {
			return fmt.Errorf("it puts offset %d at position %d, but %s has offset %d at position %d",
				mark.Offset, mark.Position, logPath, header.NextOffset(), position)
		}
	}
	return nil
}
