package cluster

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/credential"
)

// User is a user for [Controller.EnsureUsers].
type User struct{ Name, Password string }

// EnsureUsers gives each user its password under every mechanism. It writes only what differs.
func (c *Controller) EnsureUsers(t *sched.Task, users []User) error {
	var names []string
	var missing []credential.Credential
	for _, user := range users {
		present := c.catalog.Image().Credentials(user.Name)
		for _, mechanism := range credential.Mechanisms {
			i := slices.IndexFunc(present, func(c credential.Credential) bool { return c.Mechanism == mechanism })
			if i >= 0 && present[i].Matches(user.Password) {
				continue
			} else if i >= 0 {
				c.logger.Warn("replacing a stored password with the one given at the start", "user", user.Name, "mechanism", mechanism.String())
			}
			salt := sched.NewID(c.background.Host())
			derived, err := credential.FromPassword(mechanism, user.Password, salt[:])
			if err != nil {
				return fmt.Errorf("hashing the password of %.100q: %w", user.Name, err)
			}
			names = append(names, user.Name)
			missing = append(missing, derived)
		}
	}
	for i, err := range c.ChangeEach(t, len(names), false, func(draft *meta.Draft, i int) error { return draft.SetCredential(names[i], missing[i]) }) {
		if err != nil {
			return fmt.Errorf("creating the user %.100q: %w", names[i], err)
		}
	}
	return nil
}
