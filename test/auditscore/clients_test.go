package auditscore

// client is a row of the table.
type client struct {
	name      string
	title     string
	runtime   *runtime
	library   string
	protocol  string
	assignors []string // the first is the library's default
	stall     stall
	// commitsItsStart is set if the client commits the position that `latest` gave it, and so loses
	// nothing in a gap.
	commitsItsStart bool
	// rejoinsAtOnce is set if an evicted member may find out before its handler has returned, and
	// still get its commit accepted. It then repeats nothing.
	rejoinsAtOnce bool
	// commitsAfterLeaving is set if a member that has left commits as a tool would. An empty group
	// accepts that, so nothing is repeated.
	commitsAfterLeaving bool
	// sharesItsID is set if the service itself has another reader with its client id, so it is never alone.
	sharesItsID bool
}

// stall is what becomes of a member whose handler does not return.
type stall int

const (
	// leavesGroup: the client leaves when its poll interval is over, or lets its session run out.
	leavesGroup stall = iota
	// missesRebalance: it stays until a rebalance waits for it in vain.
	missesRebalance
	// staysMember: it rebalances in the background, so there is no interval to overrun.
	staysMember
)

var (
	javaAssignors   = []string{"range", "roundrobin", "sticky", "cooperative-sticky"}
	brokerAssignors = []string{"uniform", "range"}
)

var clients = []client{
	{name: "java", title: "Java", runtime: jvm, library: "java", protocol: "classic", assignors: javaAssignors},
	{
		name: "java-848", title: "Java, KIP-848", runtime: jvm, library: "java", protocol: "consumer",
		assignors: brokerAssignors, rejoinsAtOnce: true, commitsAfterLeaving: true,
	},
	{
		name: "spring", title: "Spring Kafka", runtime: jvm, library: "spring", protocol: "classic",
		assignors: javaAssignors, commitsItsStart: true,
	},
	{
		name: "librdkafka", title: "librdkafka", runtime: python, library: "librdkafka", protocol: "classic",
		assignors: []string{"range", "roundrobin", "cooperative-sticky"},
	},
	{
		name: "librdkafka-848", title: "librdkafka, KIP-848", runtime: python, library: "librdkafka", protocol: "consumer",
		assignors: brokerAssignors,
	},
	{name: "kafkajs", title: "KafkaJS", runtime: node, library: "kafkajs", protocol: "classic", assignors: []string{"roundrobin"}},
	{
		name: "sarama", title: "sarama", runtime: golang, library: "sarama", protocol: "classic",
		assignors: javaAssignors, stall: missesRebalance,
	},
	{
		name: "sarama-plain", title: "sarama, sharing its client", runtime: golang, library: "sarama-plain", protocol: "classic",
		assignors: javaAssignors, stall: missesRebalance, sharesItsID: true,
	},
	{
		name: "franz-go", title: "franz-go", runtime: golang, library: "franz-go", protocol: "classic",
		assignors: []string{"cooperative-sticky", "range", "roundrobin", "sticky"}, stall: missesRebalance, rejoinsAtOnce: true,
	},
	{
		name: "franz-go-848", title: "franz-go, KIP-848", runtime: golang, library: "franz-go", protocol: "consumer",
		assignors: brokerAssignors, stall: missesRebalance,
	},
	{
		name: "kafka-go", title: "kafka-go", runtime: golang, library: "kafka-go", protocol: "classic",
		assignors: []string{"range", "roundrobin", "rack-affinity"}, stall: staysMember, rejoinsAtOnce: true,
	},
	{name: "kafka-python", title: "kafka-python", runtime: python, library: "kafka-python", protocol: "classic", assignors: javaAssignors},
	{
		name: "aiokafka", title: "aiokafka", runtime: python, library: "aiokafka", protocol: "classic",
		assignors: []string{"roundrobin", "range", "sticky"}, rejoinsAtOnce: true, commitsAfterLeaving: true,
	},
}
