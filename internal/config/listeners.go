package config

import (
	"cmp"
	"slices"
	"strings"
)

var (
	listeners = brokerSetting(listOf(), Definition{
		Name: "listeners", Default: "PLAINTEXT://127.0.0.1:9092",
		Doc: "Where clients connect, as `NAME://HOST:PORT`. An empty host is every interface. `--listen` beats it. Given users, the default is `SASL_PLAINTEXT`.",
	})
	// DefaultListenHost lets an image serve every interface without deciding the protocol, as a value of listeners would.
	DefaultListenHost = brokerSetting(anyText(), Definition{
		Name: "weir.default.listen.host", Default: "127.0.0.1",
		Doc: "The host to listen on where `listeners` is not given. In Weir's container image it is `0.0.0.0`.",
	})
	advertisedListeners = brokerSetting(listOf(), Definition{
		Name: "advertised.listeners", Unset: true,
		Doc: "What metadata tells the clients of each listener; without it, the address that they connected to. `--advertise` beats it.",
	})
	controllerListenerNames = brokerSetting(listOf(), Definition{
		Name: "controller.listener.names", Default: "CONTROLLER",
		Doc: "Listeners that are not for clients. Where voters form a cluster, the first is the port for other nodes.",
	})
	securityProtocols = brokerSetting(listOf(), Definition{
		Name:    "listener.security.protocol.map",
		Default: "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
		Doc:     "Each listener's protocol, as `NAME:PROTOCOL`: `PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`.",
	})

	_ = require(Broker, func(v Values) error {
		served, err := v.Listeners()
		if err != nil {
			return err
		}
		return cmp.Or(v.checkOverrides(), v.checkSecurity(served))
	})
)

// Listener is one address that clients connect to.
type Listener struct {
	Name    string
	Address string // HOST:PORT
	// Advertised is HOST:PORT, or empty for the address that a client connected to.
	Advertised string
	// Protocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
	Protocol string
}

// UsesTLS tells whether the listener's traffic is encrypted.
func (l Listener) UsesTLS() bool { return strings.HasSuffix(l.Protocol, "SSL") }

// UsesSASL tells whether the listener's clients must give a user's name and password.
func (l Listener) UsesSASL() bool { return strings.HasPrefix(l.Protocol, "SASL_") }

// Listeners returns the client listeners, of which there is at least one.
func (v Values) Listeners() ([]Listener, error) {
	all, err := v.clientEndpoints(listeners)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, conflictf(namesOf(listeners.definition), "listeners has no entry for clients; add one such as PLAINTEXT://127.0.0.1:9092")
	}
	if !listeners.IsSet(v) {
		all[0].Address = v.defaultAddress()
	}
	for i, l := range all {
		all[i].Protocol, err = v.protocolOf(l.Name)
		if err != nil {
			return nil, err
		}
	}
	advertised, err := v.clientEndpoints(advertisedListeners)
	if err != nil {
		return nil, err
	}
	for _, entry := range advertised {
		i := slices.IndexFunc(all, func(l Listener) bool { return l.Name == entry.Name })
		if i < 0 {
			return nil, conflictf(namesOf(advertisedListeners.definition, listeners.definition),
				"advertised.listeners names %s, which listeners lacks; add it there or remove it here", entry.Name)
		}
		if _, _, err := SplitAdvertised(entry.Address); err != nil {
			return nil, conflictf(namesOf(advertisedListeners.definition), "advertised.listeners: %v", err)
		}
		all[i].Advertised = entry.Address
	}
	return all, nil
}

func (v Values) defaultAddress() string {
	host := DefaultListenHost.Get(v)
	if strings.Contains(host, ":") && !strings.HasPrefix(host, "[") {
		host = "[" + host + "]"
	}
	return host + ":9092"
}

// ChoosesProtocol tells whether any setting says how clients connect.
func (v Values) ChoosesProtocol() bool {
	protocol, _ := v.protocolOf("PLAINTEXT")
	return listeners.IsSet(v) || len(advertisedListeners.Get(v)) > 0 || protocol != "PLAINTEXT"
}

// WithLogin returns v with a default listener that asks for a password.
func (v Values) WithLogin() Values {
	node := v.layers()
	static := node.static.With(Broker, listeners.Name(), "SASL_PLAINTEXT://"+v.defaultAddress())
	return Values{node: resolve(static, node.cluster, node.broker)}
}

func (v Values) clientEndpoints(setting Setting[[]string]) ([]Listener, error) {
	var all []Listener
	for _, entry := range setting.Get(v) {
		name, address, _ := strings.Cut(entry, "://")
		name = strings.ToUpper(name)
		if _, _, err := SplitAddress(address); err != nil || name == "" {
			return nil, conflictf(namesOf(setting.definition), "%s must hold entries such as PLAINTEXT://localhost:9092, not %.100q", setting.Name(), entry)
		}
		if slices.ContainsFunc(all, func(l Listener) bool { return l.Name == name }) {
			return nil, conflictf(namesOf(setting.definition), "%s names %s twice; give each listener its own name", setting.Name(), name)
		}
		if !slices.ContainsFunc(controllerListenerNames.Get(v), func(c string) bool { return strings.EqualFold(c, name) }) {
			all = append(all, Listener{Name: name, Address: address})
		}
	}
	return all, nil
}

func (v Values) protocolOf(listener string) (string, error) {
	protocol := listener
	for _, entry := range securityProtocols.Get(v) {
		name, mapped, _ := strings.Cut(strings.ToUpper(entry), ":")
		if strings.TrimSpace(name) == listener {
			protocol = strings.TrimSpace(mapped)
		}
	}
	switch protocol {
	case "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL":
		return protocol, nil
	default:
		return "", conflictf(namesOf(listeners.definition, securityProtocols.definition),
			"listeners names %s, whose protocol is unknown; add %s:PLAINTEXT, or SSL, SASL_PLAINTEXT or SASL_SSL, to listener.security.protocol.map", listener, listener)
	}
}

// AsServed returns v with the listeners and the data directory that are really in
// use, which flags may have chosen, so that DescribeConfigs tells the truth.
func (v Values) AsServed(served []Listener, dataDir string) Values {
	var bound, advertised []string
	for _, l := range served {
		bound = append(bound, l.Name+"://"+l.Address)
		if l.Advertised != "" {
			advertised = append(advertised, l.Name+"://"+l.Advertised)
		}
	}
	node := v.layers()
	static := node.static.With(Broker, logDirs.Name(), dataDir)
	static = static.With(Broker, listeners.Name(), strings.Join(bound, ","))
	static = static.Without(advertisedListeners.Name())
	if len(advertised) > 0 {
		static = static.With(Broker, advertisedListeners.Name(), strings.Join(advertised, ","))
	}
	return Values{node: resolve(static, node.cluster, node.broker)}
}
