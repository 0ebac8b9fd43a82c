package verify

import (
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/sim/playground"
	"github.com/weirmq/weir/internal/verify"
)

// htmlFile plays the run that went worst.
func htmlFile(report *verify.Report) ([]byte, error) {
	const repository = "https://github.com/weirmq/weir/blob/main/"
	worst := report.Worst()
	page := &playground.Run{
		Trace: worst.Trace, Seed: worst.Seed, Replay: worst.Replay, Configs: []playground.Config{}, Settings: map[string]playground.Explanation{},
		Reading: []playground.Link{{Title: "Crash-testing an application", URL: repository + "docs/verify.md"}},
	}
	if worst.Scenario != "" {
		page.Reading = append(page.Reading, playground.Link{
			Title: "The scenario that shows this cause: weir sim run " + worst.Scenario,
			URL:   repository + "internal/sim/library/scenarios/" + worst.Scenario + ".yaml",
		})
	}
	return httpapi.ExportPage(page), nil
}
