package groups

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

var (
	// formula matches a group id that a spreadsheet would run. It is exported behind an apostrophe, which reading removes.
	formula = regexp.MustCompile(`^'*[=+\-@\t\r]`)
	header  = regexp.MustCompile(`(?i)^(group,)?topic,partition,(new.)?offset$`)
)

func exportCSV(w io.Writer, rows []resetRow, withGroup bool) error {
	var lines [][]string
	for _, row := range rows {
		if formula.MatchString(row.Group) {
			row.Group = "'" + row.Group
		}
		if output.IsTerminal(w) {
			row.Group = output.EscapeName(row.Group)
		}
		fields := []string{row.Group, row.Topic, strconv.Itoa(int(row.Partition)), strconv.FormatInt(row.NewOffset, 10)}
		if !withGroup {
			fields = fields[1:]
		}
		lines = append(lines, fields)
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// readCSV returns offsets by group. Lines may leave out the group when named holds just one.
func readCSV(path string, named []string) (map[string]Offsets, error) {
	text, err := command.ReadText(path)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, true
	plans := map[string]Offsets{}
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w; nothing was changed", path, err)
		}
		if err := addLine(plans, fields, named); err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("%s: line %d: %w; nothing was changed", path, line, err)
		}
	}
	if len(plans) == 0 {
		return nil, fmt.Errorf("%s holds no offsets; make one with --reset-offsets --export", path)
	}
	return plans, nil
}

func addLine(plans map[string]Offsets, fields, named []string) error {
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
	}
	// Spreadsheets write empty cells for the rows and columns that were once in use.
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	line := strings.Join(fields, ",")
	switch {
	case line == "" || header.MatchString(line):
		return nil
	case len(fields) == 3 && len(named) == 1:
		fields = append([]string{named[0]}, fields...)
	case len(fields) == 3:
		return errors.New("it names no group; give exactly one --group, or write GROUP,TOPIC,PARTITION,OFFSET")
	case len(fields) != 4:
		return fmt.Errorf("%q is not [GROUP,]TOPIC,PARTITION,OFFSET with commas between the fields", line)
	case formula.MatchString(fields[0]):
		fields[0] = strings.TrimPrefix(fields[0], "'")
	}
	if fields[1] == "" {
		return fmt.Errorf("%q names no topic; write [GROUP,]TOPIC,PARTITION,OFFSET", line)
	}
	number, numberErr := strconv.ParseUint(fields[2], 10, 31)
	offset, offsetErr := strconv.ParseInt(fields[3], 10, 64)
	if numberErr != nil || offsetErr != nil {
		return fmt.Errorf("the partition %q and the offset %q must be whole numbers, in plain digits", fields[2], fields[3])
	}
	group, partition := fields[0], client.Partition{Topic: fields[1], Number: int32(number)}
	if earlier, repeated := plans[group][partition]; repeated && earlier != offset {
		return fmt.Errorf("%s is listed twice, with the offsets %d and %d", partition, earlier, offset)
	}
	if plans[group] == nil {
		plans[group] = Offsets{}
	}
	plans[group][partition] = offset
	return nil
}
