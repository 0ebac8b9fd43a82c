package dumplog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/cli/staterecord"
)

// maxBatchBytes keeps a damaged length from being believed.
const maxBatchBytes = 1 << 30

func (d *dumper) dumpLog(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	d.printHeading(filepath.Base(path))
	in, out := bufio.NewReader(file), bufio.NewWriter(d.cmd.OutOrStdout())
	printer := logPrinter{dumper: d, out: out, forTerminal: output.IsTerminal(d.cmd.OutOrStdout())}
	var damage error
	var current batch.Batch
	for position, end := int64(0), min(info.Size(), d.maxBytes); position < end && d.cmd.Context().Err() == nil; position += current.Size() {
		current, err = readBatch(in, current, end-position)
		if err != nil {
			if end == info.Size() || !errors.Is(err, batch.ErrIncomplete) {
				printer.printf("Found %d invalid bytes at the end of %s\n", info.Size()-position, output.EscapeName(info.Name()))
				damage = command.FirstError(damage, fmt.Errorf("unreadable from position %d: %w", position, err))
			}
			break
		}
		if err := printer.printBatch(current, position); err != nil && damage == nil {
			damage = fmt.Errorf("the batch at position %d is damaged: %w", position, err)
		}
	}
	return command.FirstError(out.Flush(), damage)
}

// printHeading says what a file's name tells.
func (d *dumper) printHeading(name string) {
	base, _, _ := strings.Cut(name, ".")
	offsetText, epochText, isSnapshot := strings.Cut(base, "-")
	offset, err := strconv.ParseInt(offsetText, 10, 64)
	epoch, epochErr := strconv.ParseInt(epochText, 10, 32)
	switch {
	case name == "bootstrap"+snapshotSuffix:
		d.out.Linef("KRaft bootstrap snapshot")
	case err == nil && !isSnapshot:
		d.out.Linef("Log starting offset: %d", offset)
	case err == nil && epochErr == nil:
		d.out.Linef("Snapshot end offset: %d, epoch: %d", offset, epoch)
	}
}

// readBatch reads the next batch, of at most leftBytes, into buffer.
func readBatch(in io.Reader, buffer batch.Batch, leftBytes int64) (batch.Batch, error) {
	buffer = slices.Grow(buffer[:0], batch.HeaderBytes)[:min(batch.HeaderBytes, leftBytes)]
	if _, err := io.ReadFull(in, buffer); err != nil {
		return nil, err
	}
	if err := buffer.CheckHeader(); err != nil {
		return nil, err
	}
	size := buffer.Size()
	if size > min(leftBytes, maxBatchBytes) {
		return nil, batch.ErrIncomplete
	}
	buffer = slices.Grow(buffer, int(size)-len(buffer))[:size]
	_, err := io.ReadFull(in, buffer[batch.HeaderBytes:])
	return buffer, err
}

type logPrinter struct {
	*dumper
	out         *bufio.Writer
	forTerminal bool
}

// printf leaves a failed write for Flush to report.
func (p logPrinter) printf(format string, values ...any) {
	_, _ = fmt.Fprintf(p.out, format, values...)
}

func (p logPrinter) shown(data []byte) []byte {
	if p.forTerminal {
		return output.AppendText(nil, data)
	}
	return data
}

func timestampType(b batch.Batch) string {
	if b.LogAppendTime() {
		return "LogAppendTime"
	}
	return "CreateTime"
}

func (p logPrinter) printBatch(b batch.Batch, position int64) error {
	horizon := "OptionalLong.empty"
	if millis, ok := b.DeleteHorizon(); ok {
		horizon = fmt.Sprintf("OptionalLong[%d]", millis)
	}
	damage := b.CheckCRC()
	p.printf("baseOffset: %d lastOffset: %d count: %d baseSequence: %d lastSequence: %d producerId: %d producerEpoch: %d ",
		b.BaseOffset(), b.LastOffset(), b.Count(), b.BaseSequence(), b.LastSequence(), b.ProducerID(), b.ProducerEpoch())
	p.printf("partitionLeaderEpoch: %d isTransactional: %t isControl: %t deleteHorizonMs: %s position: %d ",
		b.LeaderEpoch(), b.Transactional(), b.Control(), horizon, position)
	p.printf("%s: %d size: %d magic: 2 compresscodec: %s crc: %d isvalid: %t\n",
		timestampType(b), b.MaxTimestamp(), b.Size(), b.Codec(), b.CRC(), damage == nil)
	if !p.records {
		return damage
	}
	return command.FirstError(damage, b.Each(func(record *batch.Record) bool {
		p.printf("|")
		if p.metadata {
			p.printMetadata(b, record)
		}
		if p.contents && !b.Control() {
			p.printContents(record)
		}
		p.printf("\n")
		return true
	}))
}

func sizeOf(field []byte) int {
	if field == nil {
		return -1
	}
	return len(field)
}

func (p logPrinter) printMetadata(b batch.Batch, record *batch.Record) {
	sequence := int32(-1)
	if b.BaseSequence() >= 0 {
		sequence = batch.AddSequence(b.BaseSequence(), int32(record.Offset-b.BaseOffset()))
	}
	var headerKeys []string
	for _, header := range record.Headers.List() {
		headerKeys = append(headerKeys, output.EscapeName(header.Key))
	}
	p.printf(" offset: %d %s: %d keySize: %d valueSize: %d sequence: %d headerKeys: [%s]",
		record.Offset, timestampType(b), record.Timestamp, sizeOf(record.Key), sizeOf(record.Value), sequence, output.Join(headerKeys))
	if !b.Control() {
		return
	}
	if text, err := staterecord.KRaftControl(record.Key, record.Value); err == nil {
		p.printf(" %s", p.shown(text))
	} else if marker, err := b.Marker(); err != nil {
		p.printf(" controlKey: %x", record.Key)
	} else if marker.Commit {
		p.printf(" endTxnMarker: COMMIT coordinatorEpoch: %d", marker.CoordinatorEpoch)
	} else {
		p.printf(" endTxnMarker: ABORT coordinatorEpoch: %d", marker.CoordinatorEpoch)
	}
}

func (p logPrinter) printContents(record *batch.Record) {
	key, value := p.decoder(record)
	if key != nil {
		p.printf(" key: %s", p.shown(key))
	}
	if value != nil {
		p.printf(" payload: %s", p.shown(value))
	}
}
