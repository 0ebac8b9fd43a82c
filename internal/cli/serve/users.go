package serve

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/cli/command"
)

// errNotAUser does not quote the text, which may be a password.
var errNotAUser = errors.New("is not NAME:PASSWORD, with neither empty")

func parseUser(text string) (weir.User, error) {
	name, password, _ := strings.Cut(text, ":")
	if name == "" || password == "" {
		return weir.User{}, errNotAUser
	}
	return weir.User{Name: name, Password: password}, nil
}

func (f *flags) parseUsers() ([]weir.User, error) {
	var users []weir.User
	for _, text := range f.users {
		user, err := parseUser(text)
		if err != nil {
			return nil, f.refuse("user", fmt.Errorf("a value %w", err))
		}
		users = append(users, user)
	}
	if f.usersFile == "" {
		return users, nil
	}
	listed, err := readUsers(f.usersFile)
	return append(users, listed...), err
}

// readUsers does not read Java's properties, where a backslash in a password would quietly vanish.
func readUsers(path string) ([]weir.User, error) {
	text, err := command.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the users: %w", err)
	}
	var users []weir.User
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		user, err := parseUser(line)
		if err != nil {
			return nil, fmt.Errorf("%s line %d %w", path, i+1, err)
		}
		users = append(users, weir.User{Name: strings.TrimSpace(user.Name), Password: strings.TrimSpace(user.Password)})
	}
	if len(users) == 0 {
		return nil, fmt.Errorf("%s names no user; write one NAME:PASSWORD on each line", path)
	}
	return users, nil
}
