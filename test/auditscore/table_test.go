package auditscore

import (
	"fmt"
	"strings"
	"sync"
)

// table gathers the cells' scores by client.
type table struct {
	mutex sync.Mutex
	rows  map[string]row
}

type row struct {
	cells         int
	alone, beside tally
}

func (t *table) add(client client, sharedID bool, score tally) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.rows == nil {
		t.rows = map[string]row{}
	}
	for _, title := range []string{client.title, "All"} {
		row := t.rows[title]
		row.cells++
		if sharedID {
			row.beside.add(score)
		} else {
			row.alone.add(score)
		}
		t.rows[title] = row
	}
}

func (t *table) markdown() string {
	var text strings.Builder
	text.WriteString("| Client | Runs | Repeats named | with a shared id | Losses named | with a shared id | Correct services failed | Certain findings false |\n")
	text.WriteString("|---|---|---|---|---|---|---|---|\n")
	for _, client := range clients {
		text.WriteString(t.line(client.title))
	}
	text.WriteString(t.line("All"))
	return text.String()
}

func (t *table) line(title string) string {
	row := t.rows[title]
	if row.cells == 0 {
		return ""
	}
	both := row.alone
	both.add(row.beside)
	columns := []string{
		title,
		fmt.Sprint(row.cells),
		fraction(row.alone.repeatedNamed, row.alone.repeated),
		fraction(row.beside.repeatedNamed, row.beside.repeated),
		fraction(row.alone.lostNamed, row.alone.lost),
		fraction(row.beside.lostNamed, row.beside.lost),
		fraction(both.cleanTripped, both.clean),
		fraction(both.certainFalse, both.certain),
	}
	return "| " + strings.Join(columns, " | ") + " |\n"
}

func fraction(part, all int) string { return fmt.Sprintf("%d of %d", part, all) }
