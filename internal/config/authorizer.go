package config

import "strings"

// StandardAuthorizer is the value of [AuthorizerClass] that switches ACLs on.
const StandardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// zooKeeperAuthorizer judges as [StandardAuthorizer] does. It differs only in where Kafka keeps the ACLs.
const zooKeeperAuthorizer = "kafka.security.authorizer.AclAuthorizer"

// The settings of the authorizer.
var (
	AuthorizerClass = brokerSetting(authorizerClass(), Definition{
		Name: "authorizer.class.name",
		Doc:  "Switches [ACLs](acls.md) on, as `" + zooKeeperAuthorizer + "` does too. While it is empty, every client may do everything.",
	})
	SuperUsers = brokerSetting(principals(), Definition{
		Name: "super.users", Sensitive: true,
		Doc: "The principals that ACLs do not restrict.",
	})
	AllowWithoutACLs = brokerSetting(boolean(), Definition{
		Name: "allow.everyone.if.no.acl.found", Default: "false",
		Doc: "Whether a resource that no ACL covers is open to everyone, and not only to super users.",
	})
)

func authorizerClass() kind[string] {
	return custom(TypeString, "empty, or "+StandardAuthorizer, func(text string) (string, bool) {
		return text, text == "" || text == StandardAuthorizer || text == zooKeeperAuthorizer
	})
}

// principals are separated by semicolons, since a certificate's name has commas.
func principals() kind[[]string] {
	return custom(TypeString, "principals between semicolons, as in User:alice;User:bob", func(text string) (names []string, ok bool) {
		for name := range strings.SplitSeq(text, ";") {
			name = strings.TrimSpace(name)
			if name == "" {
				continue
			}
			if !strings.Contains(name, ":") || strings.Contains(strings.ReplaceAll(name, " ", ""), ",User:") {
				return nil, false
			}
			names = append(names, name)
		}
		return names, true
	})
}
