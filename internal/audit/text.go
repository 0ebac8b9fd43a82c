package audit

import "fmt"

// String names the client and its part, for people.
func (m Member) String() string {
	text := fmt.Sprintf("%s: client %q at %s", m.Role, m.ClientID, m.Host)
	if m.MemberID != "" {
		text += ", member " + m.MemberID
	}
	return text
}
