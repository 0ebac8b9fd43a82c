package server_test

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/security/certs"
	"github.com/weirmq/weir/internal/testutil/freeport"
)

const (
	testClusterID = "q1Sh-9_ISia_zwGINzRvyQ"
	testSecret    = "the secret of these tests"
	plainModule   = "org.apache.kafka.common.security.plain.PlainLoginModule required"
	// The stores in this directory hold a certificate for localhost.
	storesDir, storePassword = "../security/certs/testdata/", "store-secret"
)

// container stands for an image's file system, and gives each ${name} in an environment a free port of its own.
type container struct {
	t     *testing.T
	root  string
	ports map[string]string
}

func newContainer(t *testing.T) *container {
	t.Parallel()
	return &container{t, t.TempDir(), map[string]string{}}
}

func (c *container) mount(path, text string) {
	path = filepath.Join(c.root, path)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(text), 0o600))
}

func (c *container) mountStore(path, store string) {
	c.mount(path, string(must(os.ReadFile(storesDir+store))))
}

func (c *container) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if name == "root" {
			return c.root
		}
		if c.ports[name] == "" {
			_, c.ports[name], _ = net.SplitHostPort(must(freeport.Address()))
		}
		return c.ports[name]
	})
}

// run starts a node from lines of NAME=VALUE, in which # stands for its id.
func (c *container) run(id int, environment string) *member {
	var pairs []string
	for line := range strings.Lines(c.expand(strings.ReplaceAll(environment, "#", fmt.Sprint(id)))) {
		pairs = append(pairs, strings.TrimSpace(line))
	}
	m := new(member)
	m.begin(c.t, weir.Config{
		Environment: pairs, Memory: true, HTTP: "127.0.0.1:0", Logger: slog.New(slog.NewTextHandler(&m.log, nil)),
		Settings: map[string]string{"weir.cluster.failure.timeout.ms": "5000", "offsets.topic.num.partitions": "1"},
	})
	return m
}

func (c *container) client(address string, options ...kgo.Opt) *kgo.Client {
	return connect(c.t, c.expand(address), append(options, kgo.AllowAutoTopicCreation(), kgo.RequestRetries(0))...)
}

func (c *container) admits(address string, options ...kgo.Opt) bool {
	return c.client(address, options...).Ping(patient(c.t)) == nil
}

func trustingTheStores(withCertificate bool) kgo.Opt {
	config := &tls.Config{RootCAs: must(certs.Store{File: storesDir + "ca.pem"}.Certificates()), ServerName: "localhost"}
	if withCertificate {
		config.Certificates = []tls.Certificate{must(certs.Store{File: storesDir + "openssl.p12", Password: storePassword}.KeyPair())}
	}
	return kgo.DialTLSConfig(config)
}

func settingOf(t *testing.T, client *kgo.Client, node int32, name string) string {
	settings := must(kadm.NewClient(client).DescribeBrokerConfigs(patient(t), node))[0].Configs
	return settings[slices.IndexFunc(settings, func(c kadm.Config) bool { return c.Key == name })].MaybeValue()
}

// wantCluster writes a record, and checks the cluster's id, its size and the record's copies.
func (c *container) wantCluster(address string, nodes int, options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client := connect(c.t, c.expand(address), append(options, kgo.AllowAutoTopicCreation())...)
	must(0, client.ProduceSync(patient(c.t), &kgo.Record{Topic: "orders"}).FirstErr())
	got := must(kadm.NewClient(client).Metadata(patient(c.t), "orders"))
	if replicas := got.Topics["orders"].Partitions[0].Replicas; got.Cluster != testClusterID || len(got.Brokers) != nodes || len(replicas) != nodes {
		c.t.Errorf("cluster %s has the nodes %v, and the record is on %v", got.Cluster, got.Brokers, replicas)
	}
	return client
}

func (c *container) runThree(firstID int, environment string) {
	var nodes []*member
	for id := firstID; id < firstID+3; id++ {
		nodes = append(nodes, c.run(id, environment))
	}
	for _, node := range nodes {
		node.serving(c.t)
	}
}

func (c *container) wantAdmitted(what string, got, want bool) {
	c.t.Helper()
	if got != want {
		c.t.Errorf("%s: admitted is %t", what, got)
	}
}

const apache = `
	CLUSTER_ID=` + testClusterID + `
	KAFKA_NODE_ID=#
	KAFKA_PROCESS_ROLES=broker,controller
	KAFKA_LISTENERS=PLAINTEXT://127.0.0.1:${client#},CONTROLLER://127.0.0.1:${controller#}
	KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:${client#}
	KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER
	KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
	KAFKA_INTER_BROKER_LISTENER_NAME=PLAINTEXT
	KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS=0
`

const oneCopy = `
	KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1
	KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR=1
	KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=1
	KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR=1
	KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR=1
`

const threeVoters = "1@127.0.0.1:${controller1},2@127.0.0.1:${controller2},3@127.0.0.1:${controller3}\n"

func TestApacheAsOneNode(t *testing.T) {
	c := newContainer(t)
	c.run(1, apache+oneCopy+"KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:${controller1}").serving(t)
	c.wantCluster("127.0.0.1:${client1}", 1)
	c.run(2, apache+oneCopy+"KAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS=localhost:${controller2}").serving(t)
	c.wantCluster("127.0.0.1:${client2}", 1)
}

func TestApacheSecured(t *testing.T) {
	c := newContainer(t)
	c.mountStore("etc/kafka/secrets/kafka01.keystore.jks", "authority-first.p12")
	c.mountStore("etc/kafka/secrets/kafka.truststore.jks", "both.jks")
	c.mount("etc/kafka/secrets/creds", storePassword+"\r\n")
	c.mount("etc/kafka/secrets/broker_jaas.conf", "\ufeffKafkaServer {\r\n  "+plainModule+"\r\n  username=\"admin\" password=\"a\" // its own\r\n"+
		"  user_admin=\"a\"\r\n  user_ann=\"${ann.password}\";\r\n};\r\nClient { a.DigestLoginModule required; };\r\n")
	node := c.run(1, apache+oneCopy+`
		WEIR_IMAGE_ROOT=${root}
		KAFKA_LISTENERS=SSL://127.0.0.1:${tls},SASL_SSL://127.0.0.1:${sasl},CONTROLLER://127.0.0.1:${controller1}
		KAFKA_ADVERTISED_LISTENERS=SSL://localhost:${tls},SASL_SSL://localhost:${sasl}
		KAFKA_SSL_KEYSTORE_FILENAME=kafka01.keystore.jks
		KAFKA_SSL_KEYSTORE_CREDENTIALS=creds
		KAFKA_SSL_KEY_CREDENTIALS=creds
		KAFKA_SSL_TRUSTSTORE_FILENAME=kafka.truststore.jks
		KAFKA_SSL_TRUSTSTORE_CREDENTIALS=creds
		KAFKA_SSL_CLIENT_AUTH=required
		KAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM=
		KAFKA_SASL_ENABLED_MECHANISMS=PLAIN
		KAFKA_OPTS=-Xmx1g -Djava.security.auth.login.config=${root}/etc/kafka/secrets/broker_jaas.conf -Dann.password=b`).serving(t)
	c.wantCluster("127.0.0.1:${tls}", 1, trustingTheStores(true))
	c.wantAdmitted("no certificate", c.admits("127.0.0.1:${tls}", trustingTheStores(false)), false)
	c.wantAdmitted("ann", c.admits("127.0.0.1:${sasl}", trustingTheStores(false), as("PLAIN", "ann", "b")), true)
	c.wantAdmitted("the reference as a password", c.admits("127.0.0.1:${sasl}", trustingTheStores(false), as("PLAIN", "ann", "${ann.password}")), false)
	wantText(t, "the console", get(t, "http://"+node.HTTPAddr()+"/metrics", nil), "401")
	wantText(t, "the console", get(t, "http://"+node.HTTPAddr()+"/metrics", nil, "admin", "a"), "200")
}

func TestApacheAsThree(t *testing.T) {
	c := newContainer(t)
	c.runThree(1, apache+"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=2\nKAFKA_CONTROLLER_QUORUM_VOTERS="+threeVoters)
	client := c.wantCluster("127.0.0.1:${client2}", 3)
	if got := settingOf(t, client, 2, "default.replication.factor"); got != "3" {
		t.Errorf("default.replication.factor is described as %s", got)
	}
	must((&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}}).RequestWith(patient(t), client.SeedBrokers()[0]))
	awaitText(t, func() string {
		offsets := must(kadm.NewClient(c.client("127.0.0.1:${client2}")).ListTopicsWithInternal(patient(t)))["__consumer_offsets"]
		return fmt.Sprint(len(offsets.Partitions[0].Replicas), " replicas")
	}, "2 replicas")

	stranger := apache + "CLUSTER_ID=another\nKAFKA_CONTROLLER_QUORUM_VOTERS=4@127.0.0.1:${controller4}," + threeVoters
	c.run(4, stranger).fails(t, "belongs to cluster "+testClusterID)
}

func TestOneNodeOfSeveralNeverServesAlone(t *testing.T) {
	c := newContainer(t)
	for _, test := range []struct{ environment, want string }{
		{
			"KAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS=kafka-1:9093,kafka-2:9093,kafka-3:9093",
			"--peers 1@kafka-1:9093,2@kafka-2:9093,3@kafka-3:9093\n",
		},
		{
			"KAFKA_NODE_ID=11\nKAFKA_LISTENERS=PLAINTEXT://:9092,CONTROLLER://b:9093\nKAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS=a:9093,b:9093,c:9093",
			"--peers 10@a:9093,11@b:9093,12@c:9093\n",
		},
		{"KAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS=localhost:${another}", "which is not this node"},
		{"KAFKA_PROCESS_ROLES=broker\nKAFKA_CONTROLLER_QUORUM_VOTERS=7@controller:9093\nKAFKA_ADVERTISED_LISTENERS=PLAINTEXT://b1:9092", "--peers 1@b1:${controller1},"},
		{"KAFKA_PROCESS_ROLES=controller", "Weir needs no separate controller"},
		{"KAFKA_CONTROLLER_QUORUM_VOTERS=7@a:9093,8@b:9093", "--peers 7@a:9093,8@b:9093,1@HOST:"},
		{"KAFKA_NODE_ID=2\nKAFKA_ZOOKEEPER_CONNECT=zookeeper:2181", "--peers 2@HOST:"},
		{oneCopy + "KAFKA_NODE_ID=0\nKAFKA_ZOOKEEPER_CONNECT=zookeeper:2181", "id suggests that it knows others"},
		{oneCopy + "KAFKA_ZOOKEEPER_CONNECT=localhost:2181/kafka", "id suggests that it knows others"},
		{oneCopy + "KAFKA_ZOOKEEPER_CONNECT=a:2181,b:2181,c:2181", "lists several servers"},
		{"KAFKA_ZOOKEEPER_CONNECT=zookeeper:2181", "left at Kafka's 3"},
		{"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=3", "asks for 3 copies"},
		{"KAFKA_MIN_INSYNC_REPLICAS=2", "asks for 2 copies"},
	} {
		c.run(1, apache+test.environment).fails(t, c.expand(test.want))
	}
}

func TestTheUsualSingleBrokersOfZooKeeperStart(t *testing.T) {
	c := newContainer(t)
	const listener = "\nKAFKA_LISTENERS=PLAINTEXT://127.0.0.1:0"
	c.run(0, oneCopy+"KAFKA_BROKER_ID=0\nKAFKA_ZOOKEEPER_CONNECT=localhost:2181"+listener).serving(t)
	c.run(0, "KAFKA_CFG_BROKER_ID=1\nKAFKA_CFG_ZOOKEEPER_CONNECT=zookeeper:2181"+listener).serving(t)
}

func TestABrokerOfZooKeeperWithoutAnIDMayBeOneOfManyCopies(t *testing.T) {
	c := newContainer(t)
	for _, environment := range []string{
		oneCopy + "KAFKA_ZOOKEEPER_CONNECT=localhost:2181",
		oneCopy + "KAFKA_ZOOKEEPER_CONNECT=zookeeper:2181",
		oneCopy + "KAFKA_BROKER_ID=-1\nKAFKA_ZOOKEEPER_CONNECT=zookeeper:2181",
		"KAFKA_CFG_ZOOKEEPER_CONNECT=zookeeper:2181",
	} {
		c.run(0, environment+"\nKAFKA_LISTENERS=PLAINTEXT://127.0.0.1:0").fails(t, "cannot be told from copies of it. Start every node with\n\n    --peers ")
	}
}

func TestPeersBeatTheQuorumSettings(t *testing.T) {
	t.Parallel()
	settings := map[string]string{"controller.quorum.voters": "1@a:1,2@b:1,3@c:1", "controller.quorum.bootstrap.servers": "a:1,b:1,c:1"}
	launch(t, 1, weir.Config{Peers: peersOf(1), Settings: settings}).fails(t, "while --peers lists one")
	config := weir.Config{Peers: peersOf(1, 2), Settings: settings}
	one, two := launch(t, 1, config), launch(t, 2, config)
	one.serving(t)
	two.serving(t)
}

const confluent = `
	CLUSTER_ID=` + testClusterID + `
	KAFKA_BROKER_ID=#
	KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT
	KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://127.0.0.1:${inner#},PLAINTEXT_HOST://localhost:${client#}
	KAFKA_JMX_PORT=9101
	KAFKA_JMX_HOSTNAME=localhost
	KAFKA_LOG4J_ROOT_LOGLEVEL=WARN
	KAFKA_CONFLUENT_LICENSE_TOPIC_REPLICATION_FACTOR=1
	KAFKA_CONFLUENT_SCHEMA_REGISTRY_URL=http://schema-registry:8081
	CONFLUENT_METRICS_ENABLE=false
`

func TestConfluentAsOneNode(t *testing.T) {
	c := newContainer(t)
	c.run(1, confluent+oneCopy+"KAFKA_ZOOKEEPER_CONNECT=zookeeper:2181").serving(t)
	c.wantCluster("127.0.0.1:${inner1}", 1)
	told := must(kadm.NewClient(c.wantCluster("127.0.0.1:${client1}", 1)).BrokerMetadata(patient(t))).Brokers[0]
	wantText(t, "the second listener", fmt.Sprint(told.Host, ":", told.Port), c.expand("localhost:${client1}"))
}

func TestConfluentSecured(t *testing.T) {
	c := newContainer(t)
	c.run(1, confluent+oneCopy+`
		KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=INTERNAL:SASL_PLAINTEXT,SASL_HOST:SASL_PLAINTEXT
		KAFKA_ADVERTISED_LISTENERS=INTERNAL://127.0.0.1:${inner1},SASL_HOST://localhost:${client1}
		KAFKA_SASL_ENABLED_MECHANISMS=PLAIN
		KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL=PLAIN
		KAFKA_LISTENER_NAME_INTERNAL_PLAIN_SASL_JAAS_CONFIG=`+plainModule+` username="admin" password="a" user_admin="a";
		KAFKA_LISTENER_NAME_SASL__HOST_PLAIN_SASL_JAAS_CONFIG=`+plainModule+` user_ann="b";
		KAFKA_AUTHORIZER_CLASS_NAME=org.apache.kafka.metadata.authorizer.StandardAuthorizer
		KAFKA_SUPER_USERS=User:admin`).serving(t)
	c.wantCluster("127.0.0.1:${inner1}", 1, as("PLAIN", "admin", "a"))
	c.wantAdmitted("ann", c.admits("127.0.0.1:${client1}", as("PLAIN", "ann", "b")), true)
	c.wantAdmitted("another listener's user", c.admits("127.0.0.1:${client1}", as("PLAIN", "admin", "a")), false)
	c.wantAdmitted("no user", c.admits("127.0.0.1:${client1}"), false)
}

func TestConfluentAsThree(t *testing.T) {
	c := newContainer(t)
	c.runThree(1, confluent+`
		KAFKA_PROCESS_ROLES=broker,controller
		KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR=3
		KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=2
		KAFKA_MIN_INSYNC_REPLICAS=2
		KAFKA_CONTROLLER_QUORUM_VOTERS=`+threeVoters)
	c.wantCluster("127.0.0.1:${client3}", 3)
}

const bitnami = `
	KAFKA_KRAFT_CLUSTER_ID=` + testClusterID + `
	ALLOW_PLAINTEXT_LISTENER=yes
	KAFKA_ENABLE_KRAFT=yes
	KAFKA_CFG_NODE_ID=#
	KAFKA_CFG_PROCESS_ROLES=controller,broker
	KAFKA_CFG_LISTENERS=PLAINTEXT://127.0.0.1:${client#},CONTROLLER://127.0.0.1:${controller#}
	KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
	KAFKA_CFG_CONTROLLER_LISTENER_NAMES=CONTROLLER
	KAFKA_CFG_LOG_RETENTION_HOURS=-1
`

func TestBitnamiAsOneNode(t *testing.T) {
	c := newContainer(t)
	c.run(0, bitnami+"KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=0@kafka:9093").serving(t)
	settings := must(kadm.NewClient(c.wantCluster("127.0.0.1:${client0}", 1)).DescribeTopicConfigs(patient(t), "orders"))[0].Configs
	if !slices.ContainsFunc(settings, func(c kadm.Config) bool { return c.Key == "retention.ms" && c.MaybeValue() == "-1" }) {
		t.Error("the topic is not kept for ever")
	}
}

func TestBitnamiSecured(t *testing.T) {
	c := newContainer(t)
	c.mountStore("opt/bitnami/kafka/config/certs/kafka.keystore.jks", "both.jks")
	c.mountStore("opt/bitnami/kafka/config/certs/kafka.truststore.jks", "trust.p12")
	c.mount("run/secrets/passwords", "a,b\n")
	c.run(0, bitnami+`
		WEIR_IMAGE_ROOT=${root}
		KAFKA_CFG_LISTENERS=SASL_SSL://127.0.0.1:${sasl},SSL://127.0.0.1:${tls},INTERNAL://127.0.0.1:${inner},CONTROLLER://127.0.0.1:${controller0}
		KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:SASL_PLAINTEXT,INTERNAL:SASL_PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL
		KAFKA_CFG_INTER_BROKER_LISTENER_NAME=INTERNAL
		KAFKA_CFG_SASL_MECHANISM_CONTROLLER_PROTOCOL=PLAIN
		KAFKA_CLIENT_LISTENER_NAME=SASL_SSL
		KAFKA_CLIENT_USERS=ann,bob
		KAFKA_CLIENT_PASSWORDS_FILE=${root}/run/secrets/passwords
		KAFKA_CONTROLLER_USER=controller_user
		KAFKA_CONTROLLER_PASSWORD=c
		KAFKA_INTER_BROKER_USER=node
		KAFKA_INTER_BROKER_PASSWORD=d
		KAFKA_CERTIFICATE_PASSWORD=`+storePassword).serving(t)
	encrypted := trustingTheStores(false)
	c.wantCluster("127.0.0.1:${sasl}", 1, encrypted, as("SCRAM-SHA-256", "bob", "b"))
	c.wantAdmitted("the image's default user", c.admits("127.0.0.1:${sasl}", encrypted, as("PLAIN", "user", "bitnami")), false)
	c.wantAdmitted("the nodes' user", c.admits("127.0.0.1:${inner}", as("PLAIN", "node", "d")), true)
	c.wantAdmitted("a certificate", c.admits("127.0.0.1:${tls}", trustingTheStores(true)), true)
	c.wantAdmitted("no certificate", c.admits("127.0.0.1:${tls}", encrypted), false)
}

func TestBitnamiForgetsAUserOfPlainWhoIsTakenOut(t *testing.T) {
	t.Parallel()
	config := weir.Config{DataDir: t.TempDir(), HTTP: "127.0.0.1:0", Environment: []string{
		"KAFKA_CFG_LISTENERS=INTERNAL://127.0.0.1:0", "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=INTERNAL:SASL_PLAINTEXT",
		"KAFKA_CFG_SASL_ENABLED_MECHANISMS=PLAIN", "KAFKA_INTER_BROKER_PASSWORD=node", "KAFKA_CLIENT_PASSWORDS=secret", "KAFKA_CLIENT_USERS=ann",
	}}
	wantText(t, "listed", doors(t, launch(t, 1, config)), "anybody false, ann true")
	config.Environment = append(config.Environment, "KAFKA_CLIENT_USERS=bob")
	wantText(t, "no longer listed", doors(t, launch(t, 1, config)), "anybody false, ann false")
}

func TestBitnamiAsThree(t *testing.T) {
	c := newContainer(t)
	c.runThree(0, bitnami+`
		KAFKA_CFG_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS=127.0.0.1:${controller0},127.0.0.1:${controller1},127.0.0.1:${controller2}
		KAFKA_INITIAL_CONTROLLERS=0@127.0.0.1:${controller0}:bEbXvSkZQ0,1@127.0.0.1:${controller1}:cFcYwTlAR1,2@127.0.0.1:${controller2}:dGdZxUmBS2
		KAFKA_CFG_OFFSETS_TOPIC_REPLICATION_FACTOR=3`)
	c.wantCluster("127.0.0.1:${client0}", 3)
}

func TestADirectoryKeepsItsClusterID(t *testing.T) {
	t.Parallel()
	config := weir.Config{DataDir: t.TempDir(), Environment: []string{"CLUSTER_ID=" + testClusterID}}
	must(0, launch(t, 1, config).serving(t).Close())
	must(0, launch(t, 1, config).serving(t).Close())
	config.Environment = []string{"KAFKA_CLUSTER_ID=another"}
	launch(t, 1, config).fails(t, "belongs to cluster "+testClusterID)
}
