package setup

import (
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/config"
)

// This file has what the images of Apache and Confluent share.

// readSecretsDirectory reads the variables that name a store, or a file with its password, under /etc/kafka/secrets.
func (r *reader) readSecretsDirectory() {
	directory := filepath.Join(r.root, "etc/kafka/secrets")
	for _, store := range []struct{ variable, setting string }{
		{"KAFKA_SSL_KEYSTORE_FILENAME", config.KeyStoreLocation.Name()},
		{"KAFKA_SSL_TRUSTSTORE_FILENAME", config.TrustStoreLocation.Name()},
	} {
		if name := r.take(store.variable); name != "" {
			r.set(store.setting, filepath.Join(directory, name), store.variable)
		}
	}
	for _, password := range []struct{ variable, setting string }{
		{"KAFKA_SSL_KEYSTORE_CREDENTIALS", config.KeyStorePassword.Name()},
		{"KAFKA_SSL_KEY_CREDENTIALS", config.KeyPassword.Name()},
		{"KAFKA_SSL_TRUSTSTORE_CREDENTIALS", config.TrustStorePassword.Name()},
	} {
		if name := r.take(password.variable); name != "" {
			r.set(password.setting, r.readText(password.variable, filepath.Join(directory, name)), password.variable)
		}
	}
}

// onlyPlaintext matches a list of listeners that has only the default one.
var onlyPlaintext = regexp.MustCompile(`(?i)^\s*PLAINTEXT://[^,]*$`)

// deriveListeners has the broker listen on the ports that the environment advertises, where nothing says where to listen.
func (r *reader) deriveListeners(hasListenFlag bool) {
	advertised := r.lookUp("advertised.listeners")
	if advertised.Variable == "" || r.lookUp("listeners").Name != "" {
		return
	}
	// Bitnami's image keeps to port 9092, to which the advertised one is mapped.
	if advertised.IsBitnamis() && onlyPlaintext.MatchString(advertised.Value) {
		return
	}
	var names, ports []string
	onlyLoopback := true
	for entry := range strings.SplitSeq(advertised.Value, ",") {
		name, address, _ := strings.Cut(strings.TrimSpace(entry), "://")
		host, port, err := config.SplitAddress(address)
		if err != nil {
			return // package config names the fault
		}
		onlyLoopback = onlyLoopback && config.IsLoopbackHost(host)
		names = append(names, name)
		ports = append(ports, strconv.Itoa(int(port)))
	}
	if hasListenFlag && onlyPlaintext.MatchString(advertised.Value) {
		return // the advertised port may be mapped to the flag's
	}
	// The images bind every interface. Outside a container, that is of no use if clients are sent to loopback.
	host := "0.0.0.0"
	if onlyLoopback && !r.inImage {
		host = "127.0.0.1"
	}
	entries := make([]string, len(names))
	for i, name := range names {
		entries[i] = name + "://" + net.JoinHostPort(host, ports[i])
	}
	r.defaults = append(r.defaults, config.Assignment{Name: "listeners", Value: strings.Join(entries, ","), Origin: advertised.Origin})
}
