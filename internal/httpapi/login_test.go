package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/security/sasl"
)

func TestWhoIsServedFromWhere(t *testing.T) {
	const local, remote = "127.0.0.1:1", "192.0.2.7:1"
	for _, c := range []struct {
		mode, from, path, password string
		want                       string
	}{
		{"open", local, AuditPath, "", "200 User:ANONYMOUS 127.0.0.1"},
		{"open", "[::ffff:127.0.0.1]:1", AuditPath, "", "200 User:ANONYMOUS 127.0.0.1"},
		{"open", "[::1]:1", AuditPath, "", "200 User:ANONYMOUS ::1"},
		{"open", remote, AuditPath, "", "403 --http-anonymous"},
		{"open", remote, "/", "", "403 --http-anonymous"},
		{"open", remote, "/metrics/../api/v1/audit", "", "403 --http-anonymous"},
		{"open", remote, "/metrics", "", "200 User:ANONYMOUS 192.0.2.7"},
		{"users", remote, RulesPath, "", "401 not loopback"},
		{"users", remote, RulesPath, "right", "200 User:ann 192.0.2.7"},
		{"users", local, RulesPath, "wrong", "401 password is wrong"},
		{"required", local, AuditPath, "", "401 needs authentication"},
		{"required", local, "/metrics", "", "401 needs authentication"},
		{"required", local, AuditPath, "unchecked", "503 starting"},
		{"anonymous", remote, AuditPath, "", "200 User:ANONYMOUS 192.0.2.7"},
	} {
		login := Login{
			Required: c.mode == "required" || c.mode == "anonymous", Anonymous: c.mode == "anonymous",
			HasUsers: func(context.Context) bool { return c.mode != "open" },
			CheckPassword: func(_ context.Context, _ netip.AddrPort, _, password string) error {
				return map[string]error{"wrong": new(sasl.Failure), "unchecked": errors.New("starting")}[password]
			},
		}
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.path, nil), httptest.NewRecorder()
		request.Header.Set("X-Forwarded-For", "127.0.0.1")
		if request.RemoteAddr = c.from; c.password != "" {
			request.SetBasicAuth("ann", c.password)
		}
		login.authenticate(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			caller := CallerOf(r.Context())
			fmt.Fprint(w, caller.Principal, " ", caller.Address)
		})).ServeHTTP(response, request)
		status, text, _ := strings.Cut(c.want, " ")
		challenged := response.Header().Get("WWW-Authenticate") != ""
		if fmt.Sprint(response.Code) != status || !strings.Contains(response.Body.String(), text) || challenged != (status == "401") {
			t.Errorf("%+v: got %d %s, with a challenge: %t", c, response.Code, response.Body, challenged)
		}
	}
}
