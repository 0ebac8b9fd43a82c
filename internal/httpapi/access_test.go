package httpapi_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/weirtest"
)

// as has a user make the requests. Each test user's password is their name and "-secret".
func (s site) as(user string) site {
	s.url = strings.Replace(s.url, "://", "://"+user+":"+user+"-secret@", 1)
	s.login = []kgo.Opt{kgo.SASL(plain.Auth{User: user, Pass: user + "-secret"}.AsMechanism())}
	return s
}

func withUser(name string) weirtest.Option { return weirtest.WithUser(name, name+"-secret") }

func TestNoSecretIsShown(t *testing.T) {
	s, _ := newSite(t, withUser("ada"), weirtest.WithSetting("ssl.keystore.password", "store-secret"))
	s.refused(http.MethodGet, "/nodes/1/configs", "", http.StatusUnauthorized, "needs authentication")
	s = s.as("ada")
	s.want("the user", get[object](s, "/cluster")["user"], "User:ada")
	configs := get[console.ConfigList](s, "/nodes/1/configs").Configs
	password := configs[slices.IndexFunc(configs, func(c console.Config) bool { return c.Name == "ssl.keystore.password" })]
	s.want("the password", []any{password.Source, password.Sensitive, password.Value}, []any{"STATIC_BROKER_CONFIG", true, (*string)(nil)})
	for _, path := range []string{"/cluster", "/nodes/1/configs", "/topics?internal=true"} {
		if _, answer := s.send(http.MethodGet, path, ""); bytes.Contains(answer, []byte("-secret")) {
			t.Errorf("%s shows a secret: %s", path, answer)
		}
	}
}

func TestAUserIsShownOnlyWhatACLsAllow(t *testing.T) {
	base, b := newSite(t, withUser("root"), withUser("ada"), weirtest.WithTopic("t", 1), weirtest.WithTopic("listed", 1), weirtest.WithTopic("hidden", 1),
		weirtest.WithSetting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"), weirtest.WithSetting("super.users", "User:root"))
	root, ada := base.as("root"), base.as("ada")
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics("t").Groups("mine").Operations(kadm.OpRead), kadm.NewACLs().Topics("listed").Operations(kadm.OpDescribe),
	} {
		_, err := kadm.NewClient(root.connect()).CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:ada"))
		root.check(err)
	}
	for _, topic := range []string{"t", "listed", "hidden"} {
		b.Seed(topic, "a", "b", "c")
	}
	root.commitBackward("mine", "t", 3, 1)
	root.commitBackward("mine", "hidden", 3, 1)
	root.commitBackward("hidden-group", "t", 3, 1)
	root.begin("hidden-id", "hidden", "d")

	for _, path := range []string{"/topics?internal=true", "/groups", "/group?id=mine", "/audit", "/transactions", "/topics/t/partitions/0/readers"} {
		_, seenByRoot := root.send(http.MethodGet, path, "")
		status, seen := ada.send(http.MethodGet, path, "")
		if !bytes.Contains(seenByRoot, []byte("hidden")) || status != http.StatusOK || bytes.Contains(seen, []byte("hidden")) || bytes.Contains(seen, []byte(`"error"`)) {
			t.Errorf("%s shows root %s, and ada %d %s", path, seenByRoot, status, seen)
		}
	}
	ada.want("her topics, findings and lag", []int{
		get[console.Cluster](ada, "/cluster").Topics, get[console.FindingList](ada, "/audit").Total, int(*get[console.Group](ada, "/group?id=mine").Group.Lag),
	}, []int{2, 1, 2})
	ada.want("her records", brief(get[console.LatestRecords](ada, "/topics/t/records").Records), []string{"0 a", "1 b", "2 c"})
	for _, path := range []string{
		"/topics/hidden", "/topics/absent", "/topics/t/configs", "/topics/listed/records", "/topics/listed/partitions/0/records",
		"/topics/listed/partitions/0/records/0", "/topics/hidden/partitions/0/readers", "/group?id=hidden-group", "/nodes/1/configs", "/faults/rules",
	} {
		ada.refused(http.MethodGet, path, "", http.StatusForbidden, "")
	}
	ada.refused(http.MethodPost, "/topics/t/records", "{}", http.StatusForbidden, "TOPIC_AUTHORIZATION_FAILED")
	ada.refused(http.MethodPost, "/faults/actions", `{"action": "advance-clock", "by_ms": 1}`, http.StatusForbidden, "")
}
