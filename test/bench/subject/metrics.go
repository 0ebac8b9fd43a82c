//go:build linux

package subject

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Metrics scrapes a node of Weir, and returns the series that start with prefix. A key includes the series' labels.
func (n *Node) Metrics(ctx context.Context, prefix string) (map[string]int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.HTTPAddress+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s gave %s", request.URL, response.Status)
	}
	values := map[string]int{}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if !strings.HasPrefix(lines.Text(), prefix) {
			continue
		}
		series, value, _ := strings.Cut(lines.Text(), " ")
		values[series], err = strconv.Atoi(value)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", series, err)
		}
	}
	return values, lines.Err()
}
