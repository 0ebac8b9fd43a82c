package httpapi

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"sync"

	"github.com/weirmq/weir/internal/sim/playground"
)

// showpiece is the scenario that plays on the index.
const showpiece = "auto-commit-crash"

var catalog = sync.OnceValues(playground.Catalog)

// opening is the data that a page of the playground carries, so that it starts with no request.
type opening struct {
	// Host is "server", "site" for the exported library, or "file" for one export.
	Host     string             `json:"host"`
	Console  string             `json:"console,omitempty"`
	Embedded bool               `json:"embedded,omitempty"`
	Error    string             `json:"error,omitempty"`
	Catalog  []playground.Entry `json:"catalog,omitempty"`
	Run      *playground.Run    `json:"run,omitempty"`
	Related  []playground.Entry `json:"related,omitempty"`
}

func openingOf(run *playground.Run) (opening, error) {
	all, err := catalog()
	return opening{Run: run, Related: playground.Related(all, run.Trace)}, err
}

func (o opening) document(head, script string) []byte {
	title, summary := "Weir playground", "Watch Kafka's records move, and see how they get lost or arrive twice."
	if o.Run != nil && o.Catalog == nil {
		title, summary = o.Run.Trace.Title+" · Weir", o.Run.Trace.Takeaway
	}
	// Nothing here can fail: the level is valid, the types are plain, and the writer is memory.
	var data bytes.Buffer
	packer, _ := flate.NewWriter(&data, flate.DefaultCompression)
	_ = json.NewEncoder(packer).Encode(o)
	_ = packer.Close()
	head += fmt.Sprintf(`
<meta name="description" property="og:description" content="%s">
<meta property="og:title" content="%s">`, html.EscapeString(summary), html.EscapeString(title))
	return document(title, head, `<script type="text/plain" id="opening">`+base64.RawURLEncoding.EncodeToString(data.Bytes())+"</script>"+script)
}

// policyTag gives a file the policy that no server will.
func policyTag(scripts, styles string) string {
	return fmt.Sprintf(`<meta http-equiv="Content-Security-Policy" content="%s; script-src %s; style-src %s">`+"\n", basePolicy, scripts, styles)
}

func asset(name string) []byte {
	content, _ := assets.ReadFile("assets/" + name) // a test exports every one that is asked for
	return content
}

// ExportPage is one HTML file that plays a run with no server.
func ExportPage(run *playground.Run) []byte {
	script, style := asset("playground.js"), asset("playground.css")
	hash := func(content []byte) string {
		sum := sha256.Sum256(content)
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	head := policyTag(hash(script), hash(style)) +
		fmt.Sprintf(`<link rel="icon" href="data:image/svg+xml;base64,%s">`+"\n<style>%s</style>", base64.StdEncoding.EncodeToString(asset("icon.svg")), style)
	return opening{Host: "file", Run: run}.document(head, fmt.Sprintf("\n<script>%s</script>", script))
}

// ExportSite gives write each file of a static site with the whole library. Its links are all relative.
func ExportSite(seed uint64, write func(name string, content []byte) error) error {
	all, err := catalog()
	if err != nil {
		return err
	}
	for _, name := range []string{"playground.js", "playground.css", "icon.svg"} {
		if err := write(name, asset(name)); err != nil {
			return err
		}
	}
	head := policyTag("'self'", "'self'") + loading(".", "playground")
	index := opening{Host: "site", Catalog: all}
	for _, entry := range all {
		run, err := playground.Play(playground.Request{Scenario: entry.Name, Seed: seed}, nil)
		if err != nil {
			return err
		} else if entry.Name == showpiece {
			index.Run = run
		}
		page := opening{Host: "site", Run: run, Related: playground.Related(all, run.Trace)}
		if err := write(entry.Name+".html", page.document(head, "")); err != nil {
			return err
		}
	}
	return write("index.html", index.document(head, ""))
}
