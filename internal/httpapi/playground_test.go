package httpapi_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/playground"
)

func TestThePlaygroundRefusesWhatItCannotPlayAndTheBrokerGoesOn(t *testing.T) {
	const run = httpapi.PlaygroundPath + "/run"
	const endless = `{"scenario":"a","yaml":"duration: 1h\ntopics: [{name: a}]\nactors: [{name: c, type: consumer, config: {group.id: g, fetch.max.wait.ms: 1}}]"}`
	exchanges := []exchange{
		{"POST", run, `{"scenario":"auto-comit"}`, "", 422, "the nearest is auto-commit"},
		{"POST", run, `{"scenario":"auto-commit","set":["max.poll.records=none"]}`, "", 422, "whole number"},
		{"POST", run, `{"scenario":"auto-commit","moves":[{"at_ms":-1,"do":"crash"}]}`, "", 422, "a move must be within"},
		{"POST", run, `{"scenario":"auto-commit","moves":[{"do":"explode"}]}`, "", 422, "explode"},
		{"POST", run, `{"yaml":"` + strings.Repeat("#", 70_000) + `"}`, "", 413, "limit"},
		{"POST", run, `{"scenario":"auto-commit"}`, "Origin: http://other.test", 403, "another origin"},
		{"POST", run, endless, "", 422, "too big for the playground"},
		{"GET", "/embed", "", "", 404, "playground.js"},
		{"GET", httpapi.PlaygroundPath + "/nothing", "", "", 404, "playground.js"},
		{"GET", "/readyz", "", "", 200, "ok"},
	}
	expect(t, weir.Config{}, exchanges...)
}

func TestOnlyAnEmbedMayBeFramed(t *testing.T) {
	handler := httpapi.Handler(httpapi.Node{Ready: func() error { return nil }, Login: httpapi.Login{Anonymous: true}})
	for _, path := range []string{"/", "/playground", "/playground/retention", "/playground/retention?embed", "/assets/icon.svg", "/api/v1/nothing", "/healthz", "/embed?scenario=retention"} {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), "GET", "http://localhost"+path, nil))
		policy := answer.Header().Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || strings.Contains(policy, "frame-ancestors 'none'") == strings.HasPrefix(path, "/embed") {
			t.Errorf("%s (%d) has the policy %q", path, answer.Code, policy)
		}
	}
}

func TestEveryExportIsUnder300KB(t *testing.T) {
	for i, name := range library.Names() {
		if testing.Short() && i%10 != 0 {
			continue
		}
		run, err := playground.Play(playground.Request{Scenario: name, Seed: 1}, nil)
		if err != nil {
			t.Fatal(err)
		} else if size := len(httpapi.ExportPage(run)); size >= 300_000 {
			t.Errorf("%s takes %d bytes", name, size)
		}
	}
}
