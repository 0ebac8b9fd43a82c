package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/auth/sasl"
	"github.com/weirmq/weir/internal/certname"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/credential"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sched"
)

// maxPasswordChecks keeps clients that guess passwords from taking more than one core.
const maxPasswordChecks = 1

// Security is how a listener learns who its clients are. The zero value asks them nothing.
type Security struct {
	UsesSASL bool
	// Settings are the node's, with the listener's overrides.
	Settings config.Values
	// SessionLifetimes is by mechanism, with 0 for ever.
	SessionLifetimes map[string]time.Duration
}

// SecurityOf reads a listener's settings.
func SecurityOf(values config.Values, l config.Listener) Security {
	s := Security{UsesSASL: l.UsesSASL(), Settings: values.ForListener(l.Name), SessionLifetimes: map[string]time.Duration{}}
	if s.UsesSASL {
		for _, mechanism := range config.SASLMechanisms.Get(s.Settings) {
			s.SessionLifetimes[mechanism] = values.SessionLifetime(l.Name, mechanism)
		}
	}
	return s
}

// UserPrincipal is the principal of the user with that name.
func UserPrincipal(name string) string { return "User:" + name }

// CertificatePrincipal is the principal of a verified certificate with that encoded subject, under a listener's settings.
func CertificatePrincipal(settings config.Values, subject []byte) (string, error) {
	name, err := certname.Subject(subject)
	if err == nil {
		name, err = config.PrincipalRules.Get(settings).User(name)
	}
	if err != nil {
		return "", err
	}
	return UserPrincipal(name), nil
}

func (b *Broker) credentials(user string) []credential.Credential { return b.Image().Credentials(user) }

// hashing runs the check of a password in its turn.
func (b *Broker) hashing(t *sched.Task, check func() error) error {
	if err := b.passwordChecks.Acquire(t, 1); err != nil {
		return err
	}
	defer b.passwordChecks.Release(1)
	return check()
}

// CheckPassword authenticates as SASL's PLAIN does. A refusal is a *[sasl.Failure].
func (b *Broker) CheckPassword(t *sched.Task, user, password string) error {
	return b.hashing(t, func() error { return sasl.CheckPassword(b.credentials, user, password) })
}

// User is a user for [Broker.EnsureUsers].
type User struct{ Name, Password string }

// EnsureUsers gives each user its password under every mechanism. It writes only what differs.
func (b *Broker) EnsureUsers(t *sched.Task, users []User) error {
	var names []string
	var missing []credential.Credential
	for _, user := range users {
		present := b.credentials(user.Name)
		for _, mechanism := range credential.Mechanisms {
			i := slices.IndexFunc(present, func(c credential.Credential) bool { return c.Mechanism == mechanism })
			if i >= 0 && present[i].Matches(user.Password) {
				continue
			} else if i >= 0 {
				b.logger.Warn("replacing a stored password with the one given at the start", "user", user.Name, "mechanism", mechanism.String())
			}
			salt := sched.NewID(b.host)
			derived, err := credential.FromPassword(mechanism, user.Password, salt[:])
			if err != nil {
				return fmt.Errorf("hashing the password of %.100q: %w", user.Name, err)
			}
			names, missing = append(names, user.Name), append(missing, derived)
		}
	}
	for i, err := range b.changeEach(t, len(names), false, func(draft *meta.Draft, i int) error { return draft.SetCredential(names[i], missing[i]) }) {
		if err != nil {
			return fmt.Errorf("creating the user %.100q: %w", names[i], err)
		}
	}
	return nil
}
