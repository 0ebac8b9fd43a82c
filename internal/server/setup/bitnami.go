package setup

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/jaas"
)

// Bitnami's image looks for mounted files in both of these.
const (
	bitnamiMountedConfigDir = "bitnami/kafka/config"
	bitnamiOwnConfigDir     = "opt/bitnami/kafka/config"
)

// bitnamiDefaultUser is the name that goes with a password given alone. The image's default password is never used.
const bitnamiDefaultUser = "user"

func (r *reader) looksLikeBitnami() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.variables)), func(variable string) bool {
		return strings.HasPrefix(variable, "KAFKA_CFG_")
	})
}

// bitnamiConfigDir returns "" where nothing suggests that files were mounted for that image.
func (r *reader) bitnamiConfigDir(isBitnami bool) string {
	directory := r.take("KAFKA_MOUNTED_CONF_DIR")
	if directory == "" && (isBitnami || r.inImage) {
		return filepath.Join(r.root, bitnamiMountedConfigDir)
	}
	return directory
}

func (r *reader) readBitnami(configDir string) {
	for _, variable := range []string{"KAFKA_NODE_ID_COMMAND", "KAFKA_BROKER_ID_COMMAND", "BROKER_ID_COMMAND", "KAFKA_CONTROLLER_QUORUM_VOTERS_COMMAND"} {
		if r.take(variable) != "" {
			r.fail("%s cannot be honoured, as Weir runs no commands; give the value itself, as KAFKA_CFG_NODE_ID or KAFKA_CFG_CONTROLLER_QUORUM_VOTERS", variable)
		}
	}
	r.readBitnamiUsers()
	r.readBitnamiTLS(configDir)
	r.readInitialControllers()
}

func (r *reader) readBitnamiUsers() {
	split := func(list string) []string {
		return strings.FieldsFunc(list, func(c rune) bool { return strings.ContainsRune(",; \t\n", c) })
	}
	names := split(cmp.Or(r.take("KAFKA_CLIENT_USERS"), r.take("KAFKA_BROKER_USER")))
	passwords := split(cmp.Or(r.take("KAFKA_CLIENT_PASSWORDS"), r.take("KAFKA_BROKER_PASSWORD")))
	if len(names) == 0 && len(passwords) == 1 {
		names = []string{bitnamiDefaultUser}
	}
	if len(names) != len(passwords) {
		r.fail("KAFKA_CLIENT_USERS has %d names and KAFKA_CLIENT_PASSWORDS has %d passwords; give each user one, as Weir has no default password", len(names), len(passwords))
		return
	}
	for i, name := range names {
		r.clientUsers = append(r.clientUsers, cluster.User{Name: name, Password: passwords[i]})
	}
}

// admitBitnamiUsers stores the clients' users only for SCRAM, as the image does. With PLAIN alone they are in JAAS, so
// one that is taken out of the variables can no longer log in.
func (r *reader) admitBitnamiUsers() {
	isStored := strings.TrimSpace(r.lookUp(config.SASLMechanisms.Name()).Value) != "PLAIN"
	plainOptions := map[string]string{}
	if isStored {
		r.users = r.clientUsers
	} else {
		for _, user := range r.clientUsers {
			plainOptions["user_"+user.Name] = user.Password
		}
	}
	r.admitBitnamiNodeUser(maps.Clone(plainOptions))
	if len(plainOptions) > 0 {
		r.defaults = slices.Insert(r.defaults, 0, config.Assignment{
			Name: loginSetting, Value: formatModules([]jaas.Module{{Class: "PlainLoginModule", Options: plainOptions}}),
			Origin: "environment variable KAFKA_CLIENT_PASSWORDS",
		})
	}
}

// admitBitnamiNodeUser lets the user of Kafka's brokers, which is usually the super user, log in on their
// listener, beside the users in plainOptions.
func (r *reader) admitBitnamiNodeUser(plainOptions map[string]string) {
	name := cmp.Or(r.take("KAFKA_INTER_BROKER_USER"), bitnamiDefaultUser)
	password := r.take("KAFKA_INTER_BROKER_PASSWORD")
	listener := r.lookUp("inter.broker.listener.name").Value
	if listener == "" && strings.Contains(strings.ToUpper(r.lookUp("listeners").Value), "INTERNAL://") {
		listener = "INTERNAL"
	}
	if password == "" || listener == "" {
		return
	}
	plainOptions["user_"+name] = password
	modules := []jaas.Module{
		{Class: "PlainLoginModule", Options: plainOptions},
		{Class: "ScramLoginModule", Options: map[string]string{"username": name, "password": password}},
	}
	own := config.Assignment{
		Name: "listener.name." + strings.ToLower(listener) + "." + loginSetting, Value: formatModules(modules),
		Origin: "environment variable KAFKA_INTER_BROKER_PASSWORD",
	}
	// The image makes no such entry where a JAAS file is mounted.
	if r.lookUp(loginSetting).Name == "" {
		r.defaults = slices.Insert(r.defaults, 0, own)
	}
}

var listenerClientAuth = regexp.MustCompile(`^KAFKA_TLS_(\w+)_CLIENT_AUTH$`)

func (r *reader) readBitnamiTLS(configDir string) {
	r.set(config.ClientAuth.Name(), r.take("KAFKA_TLS_CLIENT_AUTH"), "KAFKA_TLS_CLIENT_AUTH")
	for _, variable := range slices.Sorted(maps.Keys(r.variables)) {
		if match := listenerClientAuth.FindStringSubmatch(variable); match != nil {
			r.set("listener.name."+strings.ToLower(match[1])+"."+config.ClientAuth.Name(), r.take(variable), variable)
		}
	}
	password := r.take("KAFKA_CERTIFICATE_PASSWORD")
	for _, setting := range []config.Setting[string]{config.KeyStorePassword, config.KeyPassword, config.TrustStorePassword} {
		r.set(setting.Name(), password, "KAFKA_CERTIFICATE_PASSWORD")
	}
	r.set(config.TrustStoreLocation.Name(), r.take("KAFKA_TLS_TRUSTSTORE_FILE"), "KAFKA_TLS_TRUSTSTORE_FILE")

	extension := strings.ToLower(cmp.Or(r.take("KAFKA_TLS_TYPE"), "JKS"))
	if configDir == "" {
		return
	}
	if extension != "jks" && extension != "pem" {
		r.fail("KAFKA_TLS_TYPE must be JKS or PEM")
	}
	mounted := func(name string) string {
		return firstThatExists(filepath.Join(configDir, "certs", name), filepath.Join(r.root, bitnamiOwnConfigDir, "certs", name))
	}
	keyStore := mounted("kafka.keystore." + extension)
	if keyStore == "" {
		return
	}
	imply := func(name, value string) {
		if value != "" {
			r.defaults = append(r.defaults, config.Assignment{Name: name, Value: value, Origin: "Bitnami's default beside " + keyStore})
		}
	}
	imply(config.KeyStoreLocation.Name(), keyStore)
	imply(config.TrustStoreLocation.Name(), mounted("kafka.truststore."+extension))
	if extension == "pem" {
		imply(config.KeyLocation.Name(), mounted("kafka.keystore.key"))
	}
	if firstThatExists(filepath.Join(configDir, "server.properties")) == "" { // beside that file, the image adds no setting
		imply(config.ClientAuth.Name(), config.ClientAuthRequired)
	}
}

// readInitialControllers reads the voters of a dynamic quorum, which are written ID@HOST:PORT:DIRECTORY-ID.
func (r *reader) readInitialControllers() {
	const variable = "KAFKA_INITIAL_CONTROLLERS"
	var voters []string
	for entry := range strings.SplitSeq(r.take(variable), ",") {
		if end := strings.LastIndexByte(entry, ':'); end >= 0 {
			entry = entry[:end]
		}
		voters = append(voters, entry)
	}
	r.set(config.QuorumVoters.Name(), strings.Join(voters, ","), variable)
}

// readOverrideFlags reads what the image passes to kafka-server-start.sh.
func (r *reader) readOverrideFlags() {
	const variable = "KAFKA_EXTRA_FLAGS"
	for word := range strings.FieldsSeq(r.take(variable)) {
		if word == "--override" {
			continue
		}
		name, value, found := strings.Cut(strings.TrimPrefix(word, "--override="), "=")
		if !found {
			r.fail("%s must hold only --override KEY=VALUE", variable)
		}
		r.set(name, value, variable)
	}
}
