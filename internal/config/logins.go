package config

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/weirmq/weir/internal/security/jaas"
)

// loginModules gives passwords by name, for PLAIN and for SCRAM.
var loginModules = listenerSetting(kind[jaasUsers]{TypePassword, "entries of PlainLoginModule or ScramLoginModule", parseJAASUsers}, Definition{
	Name: "sasl.jaas.config", Unset: true, Sensitive: true,
	Doc: "[Users](security.md#users-in-jaas) who may log in, and are not stored.",
})

type jaasUsers struct{ plain, scram map[string]string }

func parseJAASUsers(text string) (jaasUsers, error) {
	// An image writes a variable into a properties file, where a backslash at the end of a line joins it to the next.
	modules, err := jaas.ParseModules(strings.ReplaceAll(text, "\\\n", ""))
	if err != nil {
		return jaasUsers{}, fmt.Errorf("cannot be read: %w", err)
	}
	users := jaasUsers{plain: map[string]string{}, scram: map[string]string{}}
	for _, module := range modules {
		switch module.Class[strings.LastIndexByte(module.Class, '.')+1:] {
		case "PlainLoginModule":
			for option, password := range module.Options { // unordered: each option fills an entry of its own
				if name, isUser := strings.CutPrefix(option, "user_"); isUser {
					users.plain[name] = password
				}
			}
		case "ScramLoginModule":
			// This is the user as whom Kafka's brokers reach each other, so it is one that their cluster has.
			if name := module.Options["username"]; name != "" {
				users.scram[name] = module.Options["password"]
			}
		default:
			return jaasUsers{}, errors.New("names a login module that Weir lacks; it has PlainLoginModule and ScramLoginModule")
		}
	}
	return users, nil
}

// UsersOf returns the passwords, by name, of the users that JAAS gives a listener.
func (v Values) UsersOf(l Listener) map[string]string {
	passwords := map[string]string{}
	if !l.UsesSASL() {
		return passwords
	}
	own := v.ForListener(l.Name)
	for _, mechanism := range SASLMechanisms.Get(own) {
		users := loginModules.Get(own.ForListener(l.Name + "." + mechanism))
		if mechanism == "PLAIN" {
			maps.Copy(passwords, users.plain)
		} else {
			maps.Copy(passwords, users.scram)
		}
	}
	return passwords
}

// HasJAASUsers tells whether JAAS gives any user, to whichever listener.
func (v Values) HasJAASUsers() bool {
	for name, text := range v.layers().static.All() {
		if settingNamed(name) != loginModules.definition {
			continue
		}
		users, _ := parseJAASUsers(text) // Load has checked it
		if len(users.plain)+len(users.scram) > 0 {
			return true
		}
	}
	return false
}
