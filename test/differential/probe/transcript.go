package probe

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Absent stands for a fact that only the other reply has.
const Absent = "absent"

// Call is an API at one version.
type Call struct {
	Key     kmsg.Key
	Version int16
}

func (c Call) String() string { return fmt.Sprintf("%s v%d", c.Key.Name(), c.Version) }

// Step is one reply, or one note of the script's, which has no request.
type Step struct {
	Call     Call
	Case     string // see Session.Case
	Position string // where in the script
	Request  string
	Facts    []Fact
}

// Title says where in a script the step is, and what it sent.
func (s Step) Title() string {
	if s.Request == "" {
		return fmt.Sprintf("%s (%s)", s.Position, s.Case)
	}
	return fmt.Sprintf("%s (%s)\n  %s %s", s.Position, s.Case, s.Call, s.Request)
}

// Transcript is all that one play of a script saw.
type Transcript struct {
	Steps   []Step
	Failure error // why the script did not reach its end
}

func (t Transcript) String() string {
	var text strings.Builder
	for _, step := range t.Steps {
		text.WriteString(step.Title() + "\n")
		for _, fact := range step.Facts {
			text.WriteString("    " + fact.Path + " = " + fact.Value + "\n")
		}
	}
	if t.Failure != nil {
		text.WriteString("failed: " + t.Failure.Error() + "\n")
	}
	return text.String()
}

// Difference is a fact on which two plays of a script disagree.
type Difference struct {
	Index     int  // of the step in both transcripts
	Step      Step // as the candidate played it
	Path      string
	Reference string
	Candidate string
}

// Compare returns the differences between two plays of one script. It stops where
// the script took different turns, as later steps no longer correspond.
func Compare(reference, candidate Transcript) (differences []Difference) {
	for index := range max(len(reference.Steps), len(candidate.Steps)) {
		want, got := reference.step(index), candidate.step(index)
		if want.Position != got.Position || want.Call != got.Call {
			return append(differences, Difference{index, got, "next step", want.Position, got.Position})
		}
		wanted := make(map[string]string, len(want.Facts))
		for _, fact := range want.Facts {
			wanted[fact.Path] = fact.Value
		}
		for _, fact := range got.Facts {
			value, ok := wanted[fact.Path]
			if !ok {
				value = Absent
			}
			if delete(wanted, fact.Path); value != fact.Value {
				differences = append(differences, Difference{index, got, fact.Path, value, fact.Value})
			}
		}
		for _, fact := range want.Facts {
			if _, unmatched := wanted[fact.Path]; unmatched {
				differences = append(differences, Difference{index, got, fact.Path, fact.Value, Absent})
			}
		}
	}
	return differences
}

func (t Transcript) step(index int) Step {
	if index < len(t.Steps) {
		return t.Steps[index]
	}
	return Step{Position: "the end"}
}
