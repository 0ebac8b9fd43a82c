package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// Section is the verdicts of one suite.
type Section struct {
	Title    string
	Verdicts []Verdict
}

// Chart draws, as SVG, how far each result is from its target, on a scale of doublings.
func Chart(sections []Section) string {
	const width, rowHeight, top = 1140, 18, 62
	const labelsEnd, middle, doubling, mostDoublings = 400, 610, 48, 4.0
	var body strings.Builder
	y := top
	for _, section := range sections {
		y += rowHeight + 6
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, html.EscapeString(section.Title))
		for _, v := range section.Verdicts {
			y += rowHeight
			class, word, length := "met", "met", mostDoublings*doubling
			if v.Value > 0 {
				length = doubling * min(math.Abs(math.Log2(v.Margin())), mostDoublings)
			}
			x := float64(middle)
			if !v.Met() {
				class, word, x = "missed", "MISSED", middle-length
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text><rect class="%s" x="%.0f" y="%d" width="%.0f" height="12"/><text x="%d" y="%[2]d">%[9]s: %s</text>`+"\n",
				labelsEnd, y, html.EscapeString(v.Own.Row), class, x, y-10, max(length, 2), int(middle+mostDoublings*doubling+8), word, html.EscapeString(v.claim()))
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" role="img">
<title>How far each result is from its target</title>
<style>text{fill:#1f2328}line{stroke:#d0d7de}.target{stroke:#1f2328}.met{fill:#0969da}.missed{fill:#d1570a}</style>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-size="16" font-weight="bold">How far each result is from its target: worse to the left, better to the right</text>
`, width, y+rowHeight)
	for step := -int(mostDoublings); step <= mostDoublings; step++ {
		label, class := fmt.Sprint(math.Exp2(math.Abs(float64(step))), "×"), "grid"
		if step == 0 {
			label, class = "target", "target"
		}
		fmt.Fprintf(&out, `<line class="%s" x1="%d" x2="%[2]d" y1="%d" y2="%d"/><text x="%[2]d" y="%[5]d" text-anchor="middle">%s</text>`+"\n",
			class, middle+step*doubling, top, y+6, top-6, label)
	}
	return out.String() + body.String() + "</svg>\n"
}
