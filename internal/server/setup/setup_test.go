package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/config"
)

// describe reads an environment in which ROOT is a directory with those files, and gives the settings as NAME=VALUE lines, or the error.
func describe(t *testing.T, sources Sources, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "ROOT", root)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for i, pair := range sources.Environment {
		name, value, _ := strings.Cut(pair, "=")
		sources.Environment[i] = name + "=" + strings.ReplaceAll(value, "ROOT", root)
	}
	described, err := Read(sources)
	if err != nil {
		return err.Error()
	}
	values, _, err := config.Load(described.Settings)
	if err != nil {
		return err.Error()
	}
	listeners, _ := values.Listeners()
	directory, _ := values.DataDir()
	lines := []string{"data=" + directory, "password=" + config.KeyStorePassword.Get(values)}
	for _, l := range listeners {
		lines = append(lines, "listener="+l.Protocol+"://"+l.Address)
	}
	for _, setting := range values.Describe(config.Broker) {
		if setting.Value != nil && setting.Source == config.SourceStatic {
			lines = append(lines, setting.Name+"="+*setting.Value)
		}
	}
	return strings.ReplaceAll(filepath.ToSlash(strings.Join(lines, "\n")), filepath.ToSlash(root), "") + "\n"
}

func TestWhatAnEnvironmentDescribes(t *testing.T) {
	const image = "WEIR_IMAGE_ROOT=ROOT "
	const mounts = "1 0 0:1 / / rw\n2 1 8:1 /volumes/a "
	const provider = "org.apache.kafka.common.config.provider."
	const envProvider = "KAFKA_CONFIG_PROVIDERS=env KAFKA_CONFIG_PROVIDERS_ENV_CLASS=" + provider + "EnvVarConfigProvider "
	const bitnamiTLS = image + "KAFKA_CFG_LISTENERS=SSL://:1 "
	const certs = "bitnami/kafka/config/certs/"
	for _, test := range []struct {
		environment string
		files       map[string]string
		want        string
	}{
		{"", nil, "listener=PLAINTEXT://127.0.0.1:9092\n"},
		{image, nil, "data=/var/lib/weir/data\npassword=\nlistener=PLAINTEXT://0.0.0.0:9092\n"},
		{image, map[string]string{"mnt/shared/config/server.properties": "listeners=SASL_PLAINTEXT://:1"}, "listener=SASL_PLAINTEXT://:1\n"},
		{image, map[string]string{"bitnami/kafka/config/server.properties": "log.dirs=/data"}, "data=/data\n"},
		{image, map[string]string{"bitnami/kafka/config/server.properties": "log.dirs=/data", "var/lib/weir/data/weir.format": "1"}, "data=/var/lib/weir/data\n"},
		{image, map[string]string{"proc/self/mountinfo": mounts + "/bitnami rw"}, "data=/bitnami/kafka/data\n"},
		{image, map[string]string{"proc/self/mountinfo": mounts + "/var/lib/kafka/data rw"}, "data=/var/lib/kafka/data\n"},
		{image, map[string]string{"proc/self/mountinfo": mounts + "/bitnami/kafka/config rw"}, "data=/var/lib/weir/data\n"},
		{image + "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:1", nil, "listener=PLAINTEXT://0.0.0.0:1\n"},
		{"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:1 KAFKA_LISTENERS=", nil, "listener=PLAINTEXT://127.0.0.1:1\n"},
		{"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://broker:1,SASL_PLAINTEXT://localhost:2", nil, "listener=PLAINTEXT://0.0.0.0:1\nlistener=SASL_PLAINTEXT://0.0.0.0:2\n"},
		{"KAFKA_NUM_PARTITIONS=2 KAFKA_CFG_NUM_PARTITIONS=3", nil, "num.partitions=3\n"},
		{"KAFKA_EXTRA_FLAGS=--override=num.partitions=4", nil, "num.partitions=4\n"},
		{"KAFKA_SSL_KEYSTORE_PASSWORD_FILE=ROOT/p", map[string]string{"p": "\ufeffsecret\r\n"}, "password=secret\n"},
		{"KAFKA_TLS_SASL_SSL_CLIENT_AUTH=required", nil, "listener.name.sasl_ssl.ssl.client.auth=required\n"},
		{
			"KAFKA_MOUNTED_CONF_DIR=ROOT KAFKA_TLS_TYPE=PEM KAFKA_TLS_CLIENT_AUTH=none",
			map[string]string{"certs/kafka.keystore.pem": "", "certs/kafka.keystore.key": ""},
			"ssl.client.auth=none\nssl.keystore.location=/certs/kafka.keystore.pem\nweir.ssl.key.location=/certs/kafka.keystore.key\n",
		},
		// A second start finds data, and asks for certificates as the first did.
		{bitnamiTLS, map[string]string{certs + "kafka.keystore.jks": "", certs + "kafka.truststore.jks": "", "var/lib/weir/data/weir.format": "1"}, "ssl.client.auth=required\n"},
		{
			bitnamiTLS + "KAFKA_TLS_CLIENT_AUTH=none KAFKA_CFG_SSL_CLIENT_AUTH=required",
			map[string]string{certs + "kafka.keystore.jks": "", certs + "kafka.truststore.jks": ""},
			"ssl.client.auth=required\n",
		},
		{"KAFKA_CERTIFICATE_PASSWORD=a KAFKA_CFG_SSL_KEYSTORE_PASSWORD=b", nil, "password=b\n"},
		{"KAFKA_CFG_NUM_PARTITIONS=3 KAFKA_EXTRA_FLAGS=--override=num.partitions=4", nil, "num.partitions=4\n"},
		{image + "KAFKA_CFG_ADVERTISED_LISTENERS=PLAINTEXT://localhost:29092", nil, "listener=PLAINTEXT://0.0.0.0:9092\n"},
		{image, map[string]string{"opt/bitnami/kafka/config/server.properties": "listeners=SASL_PLAINTEXT://:1"}, "listener=SASL_PLAINTEXT://:1\n"},
		{image, map[string]string{"opt/kafka/config/server.properties": "log.retention.hours=-1"}, "log.retention.hours=-1\n"},
		{image, map[string]string{"etc/kafka/server.properties": "log.retention.hours=-1"}, "log.retention.hours=-1\n"},
		{"KAFKA_AUTHORIZER_CLASS_NAME=kafka.security.authorizer.AclAuthorizer", nil, "authorizer.class.name=kafka."},
		{"KAFKA_SASL_KERBEROS_SERVICE_NAME=kafka KAFKA_SASL_ENABLED_MECHANISMS=PLAIN", nil, "sasl.enabled.mechanisms=PLAIN\n"},
		{envProvider + "KAFKA_SSL_KEYSTORE_PASSWORD=${env:P} P=secret", nil, "password=secret\n"},
		{envProvider + "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:${env:PORT} PORT=7", nil, "listener=PLAINTEXT://127.0.0.1:7\n"},
		{
			image + "KAFKA_NUM_PARTITIONS=2",
			map[string]string{"p": "\ufeffkey=secret\r\n", "mnt/shared/config/server.properties": "config.providers=file\nconfig.providers.file.class=" + provider +
				"FileConfigProvider\nssl.keystore.password=${file:ROOT/p:key}\nnum.partitions=${file:ROOT/absent:key}"},
			"password=secret\n",
		},
		// An application's variables, and those that Kubernetes makes for a service, are no slips.
		{
			"KAFKA_BOOTSTRAP_SERVERS=a:1 KAFKA_SECURITY_PROTOCOL=SASL_SSL KAFKA_SASL_MECHANISM=PLAIN KAFKA_SASL_USERNAME=a KAFKA_SASL_PASSWORD=b " +
				"KAFKA_SSL_CA_LOCATION=c KAFKA_SSL_ENABLED=true KAFKA_TOPIC=t KAFKA_REPLICATION_FACTOR=1 KAFKA_SERVICE_HOST=h KAFKA_PORT_9092_TCP=x KAFKA_CLIENT_ID=i",
			nil, "listener=PLAINTEXT://127.0.0.1:9092\n",
		},

		{"KAFKA_CLIENT_USERS=a,b KAFKA_CLIENT_PASSWORDS=hunter2", nil, "has 2 names and KAFKA_CLIENT_PASSWORDS has 1"},
		{"KAFKA_CLIENT_USER=a KAFKA_CLIENT_PASSWORD=hunter2", nil, "write KAFKA_CLIENT_PASSWORDS"},
		{"KAFKA_CFG_CLIENT_USERS=a", nil, "write KAFKA_CLIENT_USERS"},
		{"KAFKA_AUTHORIZER_CLASS=x", nil, "write authorizer.class.name"},
		{"KAFKA_CFG_LOG_RETENTION_HOUR=-1", nil, "write log.retention.hours"},
		{"KAFKA_NODE_ID_COMMAND=hostname", nil, "Weir runs no commands"},
		{image + "KAFKA_SSL_KEY_CREDENTIALS=absent", nil, "cannot read the file that KAFKA_SSL_KEY_CREDENTIALS names"},
		{"KAFKA_OPTS=-Djava.security.auth.login.config=ROOT/absent", nil, "cannot read the file that java.security.auth.login.config"},
		{"KAFKA_OPTS=-Djava.security.auth.login.config=ROOT/j", map[string]string{"j": `KafkaServer { M required a="hunter2" };`}, "line 1: expected"},
		{"KAFKA_OPTS=-Djava.security.auth.login.config=ROOT/j", map[string]string{"j": `KafkaServer { Krb5LoginModule required; };`}, "a login module that Weir lacks"},
		{"KAFKA_OPTS=-Djava.security.auth.login.config=ROOT/j", map[string]string{"j": `KafkaServer { PlainLoginModule required user_a="${p}"; };`}, "no -D for that property"},
		{"KAFKA_OPTS=-Djava.security.auth.login.config=ROOT/j", map[string]string{"j": ""}, "has no section KafkaServer"},
		{"KAFKA_CGF_LISTENERS=SASL_PLAINTEXT://:1", nil, "write KAFKA_CFG_LISTENERS"},
		{"KAFKA_INTER_BROKER_LISTENER_NAME=SASL_SSL", nil, "which no listener speaks"},
		{"KAFKA_SSL_CLIENT_AUTH=required", nil, "it would admit anybody"},
		{"KAFKA_SASL_KERBEROS_SERVICE_NAME=kafka", nil, "Weir has no Kerberos"},
		{"KAFKA_CONFIG_PROVIDERS=vault KAFKA_SSL_KEYSTORE_PASSWORD=${vault:a}", nil, "config.providers.vault.class is not Kafka's"},
		{"KAFKA_SSL_KEYSTORE_PASSWORD=${env:P} P=hunter2", nil, "the provider env, which config.providers lacks"},
		{envProvider + "KAFKA_SSL_KEYSTORE_PASSWORD=${env:P}", nil, "that variable is not set"},
		{envProvider + "KAFKA_CONFIG_PROVIDERS_ENV_PARAM_ALLOWLIST_PATTERN=Q KAFKA_SSL_KEYSTORE_PASSWORD=${env:P} P=hunter2", nil, "does not match that variable"},
	} {
		got := describe(t, Sources{Environment: strings.Fields(test.environment)}, test.files)
		if !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s %v:\ngot %s\nwant %s", test.environment, test.files, got, test.want)
		}
	}
}

func TestAnAdvertisedPortMayBeMappedToTheFlags(t *testing.T) {
	got := describe(t, Sources{Environment: []string{"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://broker:19092"}, HasListenFlag: true}, nil)
	if strings.Contains(got, "\nlisteners=") {
		t.Errorf("got %s", got)
	}
}
