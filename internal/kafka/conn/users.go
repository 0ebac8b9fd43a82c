package conn

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/certname"
	"github.com/weirmq/weir/internal/security/credential"
	"github.com/weirmq/weir/internal/security/sasl"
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
	// ownUsers are those that JAAS gives this listener. They are never stored, so one that is taken out of the
	// settings is gone at the next start, and none can log in on another listener.
	ownUsers map[string][]credential.Credential
}

// SecurityOf reads a listener's settings.
func SecurityOf(host sched.Host, values config.Values, l config.Listener) (Security, error) {
	s := Security{
		UsesSASL: l.UsesSASL(), Settings: values.ForListener(l.Name),
		SessionLifetimes: map[string]time.Duration{}, ownUsers: map[string][]credential.Credential{},
	}
	if s.UsesSASL {
		for _, mechanism := range config.SASLMechanisms.Get(s.Settings) {
			s.SessionLifetimes[mechanism] = values.SessionLifetime(l.Name, mechanism)
		}
	}
	passwords := values.UsersOf(l)
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		if name == "" || passwords[name] == "" {
			return Security{}, fmt.Errorf("JAAS gives the user %.100q an empty name or password; give it both", name)
		}
		for _, mechanism := range credential.Mechanisms {
			salt := sched.NewID(host)
			derived, err := credential.FromPassword(mechanism, passwords[name], salt[:])
			if err != nil {
				return Security{}, fmt.Errorf("hashing the password of %.100q: %w", name, err)
			}
			s.ownUsers[name] = append(s.ownUsers[name], derived)
		}
	}
	return s, nil
}

// usersFor returns who may log in on a listener. Where a name is both in JAAS and stored, PLAIN goes by the former and
// SCRAM by the latter, as in Kafka.
func (s *Server) usersFor(listener Security, mechanism string) sasl.Directory {
	return func(user string) []credential.Credential {
		own, stored := listener.ownUsers[user], s.env.Credentials(user)
		if len(own) > 0 && (mechanism == sasl.Plain || len(stored) == 0) {
			return own
		}
		return stored
	}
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

// hashing runs the check of a password in its turn.
func (s *Server) hashing(t *sched.Task, check func() error) error {
	if err := s.passwordChecks.Acquire(t, 1); err != nil {
		return err
	}
	defer s.passwordChecks.Release(1)
	return check()
}

// CheckPassword admits a stored user, or one that JAAS gives any of the listeners. A refusal is a *[sasl.Failure].
func (s *Server) CheckPassword(t *sched.Task, listeners []Listener, user, password string) error {
	return s.hashing(t, func() error {
		for _, l := range listeners {
			if own := l.ownUsers[user]; len(own) > 0 && sasl.CheckPassword(s.usersFor(l.Security, sasl.Plain), user, password) == nil {
				return nil
			}
		}
		return sasl.CheckPassword(s.env.Credentials, user, password)
	})
}
