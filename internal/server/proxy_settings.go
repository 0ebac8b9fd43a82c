package server

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/config"
)

// proxySetting matches the names of the broker's settings that a proxy has too. docs/proxy.md lists them.
var proxySetting = regexp.MustCompile(`^(` + strings.Join([]string{
	`listeners`, `advertised\.listeners`, `listener\.security\.protocol\.map`, `(listener\.name\.[^.]+\.)?ssl\..+`, `config\.providers.*`,
	`max\.connections.*`, `max\.connection\.creation\.rate`, `connections\.max\.idle\.ms`, `socket\.request\.max\.bytes`, `queued\.max\.request\.bytes`,
	`weir\.audit\.duplicate\.writes`, `weir\.audit\.history\.bytes`, `weir\.http\..+`,
}, "|") + `)$`)

// planProxy checks a proxy's settings, and returns its one listener.
func planProxy(options ProxyOptions) (values config.Values, plan config.Listener, err error) {
	for _, given := range options.Settings {
		if !proxySetting.MatchString(given.Name) {
			return values, plan, fmt.Errorf("%s is no setting of a proxy; remove it. The cluster decides who may log in and what they may do, "+
				"and --command-config says how to reach it", strings.TrimSuffix(fmt.Sprintf("%.100s (%s)", given.Name, given.Origin), " ()"))
		}
	}
	values, ignored, err := config.Load(options.Settings)
	if err != nil {
		return values, plan, err
	}
	if len(ignored) > 0 {
		return values, plan, fmt.Errorf("these settings would have no effect: %s; correct or remove them", strings.Join(ignored, ", "))
	}
	planned, err := planListeners(values, options.Listen, options.Advertise)
	if err := cmp.Or(err, checkUsers(options.Users)); err != nil {
		return values, plan, err
	}

	plan = planned[0]
	_, port, _ := config.SplitAddress(plan.Address)
	_, advertisedPort, _ := config.SplitAdvertised(plan.Advertised)
	hasKeyStore := slices.ContainsFunc(options.Settings, func(a config.Assignment) bool { return strings.HasPrefix(a.Name, "ssl.keystore.") })
	switch {
	case options.AnonymousHTTP && options.Upstream.HasLogin:
		err = errors.New("--http-anonymous would lend the proxy's own login to everybody; let users log in with their passwords for the cluster, or name some with --user")
	case len(planned) > 1:
		err = errors.New("a proxy has one listener, as it leads to one of the cluster's; start a proxy for each")
	case plan.UsesSASL():
		err = fmt.Errorf("a proxy passes SASL on to the cluster, so its listener is not %s; make it %s", plan.Protocol, strings.TrimPrefix(plan.Protocol, "SASL_"))
	case hasKeyStore && !plan.UsesTLS() && !values.ChoosesProtocol() && !config.HTTPOverTLS.Get(values):
		err = fmt.Errorf("a key store is given, but clients would be served in the clear; add --set listeners=SSL://%s", plan.Address)
	case port == 0 && advertisedPort != 0:
		err = errors.New("--advertise has a port, so the brokers' ports must be known too; give --listen a port other than 0")
	}
	return values, plan, err
}
