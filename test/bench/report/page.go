package report

import (
	"fmt"
	"strings"
)

// Replace puts content between the marks <!-- name --> and <!-- end --> of a page.
func Replace(page, name, content string) (string, error) {
	mark, end := "<!-- "+name+" -->\n", "<!-- end -->"
	before, rest, _ := strings.Cut(page, mark)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("the page has no %s followed by %s", strings.TrimSpace(mark), end)
	}
	return before + mark + content + end + after, nil
}
