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
	ownID, sharedID tally
}

func (t *table) add(client client, sharedID bool, score tally) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.rows == nil {
		t.rows = map[string]row{}
	}
	for _, title := range []string{client.title, "All"} {
		row := t.rows[title]
		if sharedID {
			row.sharedID.add(score)
		} else {
			row.ownID.add(score)
		}
		t.rows[title] = row
	}
}

func (t *table) markdown() string {
	var text strings.Builder
	text.WriteString("| Client | Runs | Repeats named | Losses named, own id | Correct services failed " +
		"| Certain findings false | Losses named, shared id | Runs with a blind spot, shared id |\n")
	text.WriteString("|---|---|---|---|---|---|---|---|\n")
	for _, client := range clients {
		text.WriteString(t.line(client.title))
	}
	text.WriteString(t.line("All"))
	return text.String()
}

func (t *table) line(title string) string {
	row := t.rows[title]
	both := row.ownID
	both.add(row.sharedID)
	if both.runs == 0 {
		return ""
	}
	columns := []string{
		title,
		fmt.Sprint(both.runs),
		fraction(both.repeatedNamed, both.repeated),
		fraction(row.ownID.lostNamed, row.ownID.lost),
		fraction(both.cleanTripped, both.clean),
		fraction(both.certainFalse, both.certain),
		fraction(row.sharedID.lostNamed, row.sharedID.lost),
		fraction(row.sharedID.runsBlind, row.sharedID.runs),
	}
	return "| " + strings.Join(columns, " | ") + " |\n"
}

func fraction(part, all int) string { return fmt.Sprintf("%d of %d", part, all) }
