package config

import (
	"slices"
	"strings"
)

// listenerPrefix begins a setting that applies to one listener: listener.name.public.ssl.client.auth.
const listenerPrefix = "listener.name."

func listenerSetting[T any](k kind[T], d Definition) Setting[T] {
	d.perListener = true
	d.Doc += " A listener may override it."
	return brokerSetting(k, d)
}

// splitOverride returns the listener, folded, and the setting that a name overrides for it. The setting is nil for any other name.
func splitOverride(name string) (listener string, setting *Definition) {
	rest, found := strings.CutPrefix(name, listenerPrefix)
	if !found {
		return "", nil
	}
	for _, d := range table {
		prefix, found := strings.CutSuffix(rest, "."+d.Name)
		if found && d.perListener {
			return foldName(prefix), d
		}
	}
	return "", nil
}

// foldName gives a name in lower case, with dots for _ and -. That lets KAFKA_LISTENER_NAME_SASL_SSL_...,
// whose every _ became a dot, name the listener SASL_SSL.
func foldName(name string) string {
	return strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name))
}

// foldOverride gives the spellings of one listener's override the same name.
func foldOverride(name string) string {
	if strings.HasPrefix(name, listenerPrefix) {
		return foldName(name)
	}
	return name
}

// settingNamed returns the row that checks the value of a broker setting or of its override, or nil.
func settingNamed(name string) *Definition {
	if _, d := splitOverride(name); d != nil {
		return d
	}
	return Lookup(Broker, name)
}

// ForListener returns v with one listener's overrides in force.
func (v Values) ForListener(name string) Values {
	node := v.layers()
	static := node.static
	for key, text := range node.static.All() {
		listener, d := splitOverride(key)
		if d != nil && listener == foldName(name) {
			static = static.With(Broker, d.Name, text)
		}
	}
	return Values{node: resolve(static, node.cluster, node.broker)}
}

func (v Values) overridesFor(name string, setting *Definition) bool {
	for key := range v.layers().static.All() {
		listener, d := splitOverride(key)
		if d == setting && listener == foldName(name) {
			return true
		}
	}
	return false
}

// checkOverrides refuses one for a listener that does not exist: a slip in the name could leave a listener open.
func (v Values) checkOverrides() error {
	known := append([]string{HTTPListener, ClusterListener}, controllerListenerNames.Get(v)...)
	for _, entry := range slices.Concat(listeners.Get(v), securityProtocols.Get(v)) {
		name, _, _ := strings.Cut(entry, ":")
		known = append(known, strings.TrimSpace(name))
	}
	for key := range v.layers().static.All() {
		listener, d := splitOverride(key)
		if d == maxReauthentication.definition || d == loginModules.definition {
			for _, mechanism := range splitList(SASLMechanisms.definition.Default) {
				listener = strings.TrimSuffix(listener, "."+foldName(mechanism))
			}
		}
		if d != nil && !slices.ContainsFunc(known, func(name string) bool { return foldName(name) == listener }) {
			return conflictf([]string{key}, "%s is for a listener that does not exist; correct the name, or remove the setting", key)
		}
	}
	return nil
}

func (v Values) describeOverrides() (all []Description) {
	for key, text := range v.layers().static.All() {
		if _, d := splitOverride(key); d != nil {
			value := d.reveal(d.kind.canonical(text))
			all = append(all, Description{
				Name: key, Value: value, Source: SourceStatic, Type: d.kind.wire, ReadOnly: true, Sensitive: d.Sensitive,
				Doc: d.Documentation(), Synonyms: []Synonym{{key, value, SourceStatic}},
			})
		}
	}
	return all
}
