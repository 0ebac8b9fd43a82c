package httpapi_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/httpapi"
)

type exchange struct {
	method, path, body string
	header             string // NAME: VALUE
	status             int
	contains           string
}

func expect(t *testing.T, config weir.Config, exchanges ...exchange) {
	t.Helper()
	config.Listen, config.HTTP, config.Memory, config.Logger = "127.0.0.1:0", "127.0.0.1:0", config.DataDir == "", slog.New(slog.DiscardHandler)
	broker, err := weir.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	for _, e := range exchanges {
		request, err := http.NewRequestWithContext(t.Context(), e.method, "http://"+broker.HTTPAddr()+e.path, strings.NewReader(e.body))
		if err != nil {
			t.Fatal(err)
		}
		if name, value, _ := strings.Cut(e.header, ": "); name == "Host" {
			request.Host = value
		} else if name != "" {
			request.Header.Set(name, value)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != e.status || !strings.Contains(string(body), e.contains) {
			t.Errorf("%s %s %.80s %s: got %d %s (%v), want %d with %s", e.method, e.path, e.body, e.header, response.StatusCode, body, err, e.status, e.contains)
		}
	}
}

func TestHostsOutsideTheAllowListAreRefused(t *testing.T) {
	var exchanges []exchange
	for _, host := range []string{"localhost:9192", "LOCALHOST.", "weir.localhost", "127.0.0.1", "[::1]:9192", "192.0.2.1:80", "kafka.test:9192", "Console.Test"} {
		exchanges = append(exchanges, exchange{"GET", httpapi.AuditPath, "", "Host: " + host, 200, `"findings":[]`})
	}
	for _, host := range []string{"other.test", "localhost.other.test", "127.0.0.1.other.test", "sub.console.test"} {
		exchanges = append(exchanges,
			exchange{"GET", httpapi.AuditPath, "", "Host: " + host, 403, "weir.http.allowed.hosts"},
			exchange{"GET", "/readyz", "", "Host: " + host, 200, "ok"},
			exchange{"GET", "/healthz", "", "Host: " + host, 200, "ok"})
	}
	expect(t, weir.Config{Advertise: "kafka.test:9092", Settings: map[string]string{"weir.http.allowed.hosts": "console.test"}}, exchanges...)
	expect(t, weir.Config{Settings: map[string]string{"weir.http.allowed.hosts": "*"}}, exchange{"GET", httpapi.AuditPath, "", "Host: other.test", 200, "findings"})
}

func TestChangesFromAnotherOriginAreRefused(t *testing.T) {
	const rule = `{"fault":"disconnect"}`
	expect(t, weir.Config{EnableFaults: true},
		exchange{"POST", httpapi.RulesPath, rule, "Origin: http://other.test", 403, "another origin"},
		exchange{"POST", httpapi.RulesPath, rule, "Sec-Fetch-Site: same-site", 403, "another origin"},
		exchange{"GET", httpapi.RulesPath, "", "", 200, `{"rules":[]}`},
		exchange{"POST", httpapi.RulesPath, rule, "Sec-Fetch-Site: same-origin", 200, `"id":1`},
		exchange{"DELETE", httpapi.RulesPath, "", "Sec-Fetch-Site: cross-site", 403, "another origin"},
		exchange{"DELETE", httpapi.RulesPath, "", "", 200, `"id":1`})
}

func TestWhatIsOffSaysHowToTurnItOn(t *testing.T) {
	expect(t, weir.Config{Settings: map[string]string{"weir.audit.enable": "false"}},
		exchange{"GET", httpapi.AuditPath, "", "", 409, "weir.audit.enable"},
		exchange{"GET", httpapi.RulesPath, "", "", 403, "--enable-faults"},
		exchange{"DELETE", httpapi.RulesPath, "", "", 403, "--enable-faults"},
		exchange{"POST", httpapi.RulesPath, `{"fault":"disconnect"}`, "", 403, "--enable-faults"},
		exchange{"POST", httpapi.ActionsPath, `{"action":"advance-clock","by_ms":1}`, "", 403, "--enable-faults"})
	expect(t, weir.Config{EnableFaults: true, DataDir: t.TempDir()},
		exchange{"POST", httpapi.ActionsPath, `{"action":"advance-clock","by_ms":1}`, "", 409, "--memory"})
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	expect(t, weir.Config{EnableFaults: true},
		exchange{"POST", httpapi.RulesPath, `{"fault":"disconnect","topik":"a"}`, "", 400, "topik"},
		exchange{"POST", httpapi.RulesPath + "?topic=a", `{"fault":"disconnect"}`, "", 400, "not a parameter"},
		exchange{"POST", httpapi.RulesPath, `{"fault":"disconnect"} {}`, "", 400, "more follows"},
		exchange{"POST", httpapi.RulesPath, `{"fault":"disconnect","count":"1"}`, "", 400, "count"},
		exchange{"POST", httpapi.RulesPath, `{"fault":"delay","delay_ms":18446744073710}`, "", 400, "needs a delay"},
		exchange{"POST", httpapi.RulesPath, `{"fault":"disconnect","host":"localhost"}`, "", 400, "IP address"},
		exchange{"POST", httpapi.RulesPath, "", "", 400, "JSON object"},
		exchange{"POST", httpapi.RulesPath, "null", "", 400, "not a fault"},
		exchange{"POST", httpapi.RulesPath, `{"topic":"` + strings.Repeat("a", 65<<10) + `"}`, "", 413, "64 KiB"},
		exchange{"GET", httpapi.RulesPath, "", "", 200, `{"rules":[]}`},
		exchange{"POST", httpapi.ActionsPath, `{"action":"rebalance"}`, "", 400, "needs a group"},
		exchange{"POST", httpapi.ActionsPath, `{"action":"advance-clock","by_ms":-5}`, "", 400, "only forward"},
		exchange{"GET", httpapi.ActionsPath, "", "", 405, "POST"},
		exchange{"GET", httpapi.AuditPath + "?grop=g", "", "", 400, "grop"},
		exchange{"GET", "/api/v2/audit", "", "", 404, "/api/v1/openapi.yaml"})
}
