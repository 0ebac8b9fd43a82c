package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// guardedNames matches the settings that bear on who may connect, or on how long and in how many copies data is kept.
// A slip in one of them stops the start, where a slip in any other is only reported.
var guardedNames = regexp.MustCompile(strings.Join([]string{
	`listener|^(weir\.)?(ssl|sasl|security)\.|\.tls\.|^authorizer\.|^super\.users$|\.acl\.|^principal\.|^max\.connection|\.reauth\.|\.policy\.class\.|^weir\.default\.listen|^weir\.cluster\.listen`,
	`retention\.(ms|minutes|hours|bytes)$|\.cleanup\.policy$|\.compaction\.lag\.|^log\.cleaner\.enable$|\.id\.expiration\.ms$|^log\.dirs?$|^log\.flush\.interval\.|^delete\.topic\.`,
	`\.replication\.factor$|\.insync\.|\.min\.isr$|^controller\.quorum\.(voters|bootstrap\.servers)$|^process\.roles$|^zookeeper\.connect$|\.storage\.system\.`,
}, "|"))

// guardedWords matches a name that no setting has or resembles, and that still speaks of those things.
var guardedWords = regexp.MustCompile(`^(weir\.)?(ssl|tls|sasl|acls?|auth[a-z]*|security|super|listeners?)(\.|$)|^(weir\.|log\.)?retention|^weir\.cluster\.secret`)

func isGuarded(name string) bool {
	// The metadata log and tiered storage have a retention too, which decides nothing about a topic's records here.
	return guardedNames.MatchString(name) && !strings.HasPrefix(name, "metadata.") && !strings.HasPrefix(name, "log.local.")
}

// IsGuardedSetting tells whether Weir has such a setting, and it bears on who may connect or on how data is kept.
func IsGuardedSetting(name string) bool { return IsSetting(name) && isGuarded(name) }

// isClientName tells a setting of Kafka's clients, which people leave in a broker's file and environment.
func isClientName(name string) bool {
	return slices.Contains([]string{
		"security.protocol", "sasl.mechanism", "sasl.mechanisms", "sasl.username", "sasl.user", "sasl.password", "sasl.enabled", "ssl.enabled",
		"ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.key", "ssl.certificate", "bootstrap.servers",
	}, name)
}

// refuseSlip judges a name that neither Weir nor Kafka has.
func refuseSlip(name, value string) error {
	if value == "" {
		return nil
	}
	const stakes = "a slip here could leave the broker open, or lose data"
	meant := slipFor(name)
	d := Lookup(Broker, meant)
	switch {
	case isClientName(name) && !strings.HasSuffix(name, ".enabled"):
		return nil
	case d != nil && !d.Unset && d.Default == value && value != "-1":
		return nil // it asks for what it gets, while -1 may be for another unit, where it is no default
	case meant != "":
		return fmt.Errorf("%s is not a setting, and %s; write %s, or remove it", name, stakes, meant)
	case guardedWords.MatchString(strings.ToLower(name)):
		return fmt.Errorf("%.100s is not a setting, and %s; correct it, or remove it", name, stakes)
	}
	return nil
}

// slipFor returns the guarded setting that an unknown name was probably meant to be, or "".
func slipFor(name string) string {
	name = foldName(name)
	if len(name) > longestName || strings.HasPrefix(name, "confluent.") {
		return ""
	}
	if d := Lookup(Topic, name); d != nil && isGuarded(d.Broker) {
		return d.Broker
	}
	known := brokerNames()
	closest := ""
	distance := maxTypos(name) + 1
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(name, candidate); d < distance {
			closest, distance = candidate, d
		}
	}
	switch {
	case isGuarded(closest):
		return closest
	case closest != "":
		return ""
	}
	for _, candidate := range known {
		if isGuarded(candidate) && (sameLetters(name, candidate) || differsByAWord(name, candidate)) {
			return candidate
		}
	}
	// The prefix of a listener's override may hold the slip: listeners.name.public.ssl.client.auth.
	for _, d := range Definitions(Broker) {
		if d.perListener && strings.HasPrefix(name, "list") && strings.HasSuffix(name, "."+d.Name) {
			return listenerPrefix + "NAME." + d.Name
		}
	}
	return ""
}

// brokerNames lists Weir's settings, and then the rest of Kafka's.
func brokerNames() []string {
	var names []string
	for _, d := range Definitions(Broker) {
		names = append(names, d.Name)
	}
	for name := range kafkaNames {
		if Lookup(Broker, name) == nil {
			names = append(names, name)
		}
	}
	return names
}

// sameLetters finds letters or words that have changed places.
func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}

// differsByAWord finds a word that is missing or added, or a last word that is another: log.retention.days.
func differsByAWord(name, setting string) bool {
	const fewestInCommon = 2
	got, want := strings.Split(name, "."), strings.Split(setting, ".")
	if len(got) == len(want) {
		// Clients have many settings of their own under ssl. and sasl.
		last := len(got) - 1
		return last >= fewestInCommon && got[0] != "ssl" && got[0] != "sasl" && slices.Equal(got[:last], want[:last])
	}
	shorter, longer := got, want
	if len(got) > len(want) {
		shorter, longer = want, got
	}
	if len(shorter) < fewestInCommon || strings.HasPrefix(setting, "log.dir") {
		return false
	}
	for i := range longer {
		if slices.Equal(shorter, slices.Concat(longer[:i], longer[i+1:])) {
			return true
		}
	}
	return false
}
