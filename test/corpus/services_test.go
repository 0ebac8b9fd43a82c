package corpus

// bug is a classic mistake, and what `weir verify` must say of it.
type bug struct {
	// disturbance is the one that exposes the bug.
	disturbance string
	cause       string
	// duplicates is false for a bug that loses records.
	duplicates bool
}

var (
	latest             = bug{disturbance: "kill-before-first-commit", cause: "reset-to-latest"}
	commitFirst        = bug{disturbance: "kill-after-commit", cause: "commit-before-processing"}
	aheadOfWorkers     = bug{disturbance: "kill-after-commit", cause: "commit-ahead-of-workers"}
	storedOffsets      = bug{disturbance: "kill-after-commit", cause: "stored-offsets"}
	swallowedError     = bug{disturbance: "none", cause: "swallowed-error"}
	abortWithoutRewind = bug{disturbance: "none", cause: "abort-without-rewind"}
	acknowledgeFirst   = bug{disturbance: "kill-after-commit", cause: "acknowledge-before-processing"}
	notIdempotent      = bug{disturbance: "kill-before-commit", cause: "not-idempotent", duplicates: true}
	offsetsOutside     = bug{disturbance: "kill-after-transaction", cause: "offsets-outside-transaction", duplicates: true}
	plainProducer      = bug{disturbance: "lost-produce-answer", cause: "producer-without-idempotence", duplicates: true}
)

// service is a program that has a bug with --faulty at the end of its command, and the cure without.
type service struct {
	name    string
	bug     bug
	install installer
	// flags are those of `weir verify`, and command follows them. Both are typed into a shell.
	flags, command string
	// quick puts the service into the part that CI runs.
	quick bool
	// narrow is for a cure that keeps its promise only under the bug's own disturbance.
	narrow bool
}

// examples are the services of docs/verify-guide.md, with the commands that it gives.
var examples = []service{
	{
		name: "go/commit-first", bug: commitFirst, quick: true,
		install: goProgram("examples/verify/go", "mailer"),
		flags:   "--topic orders:3 --key 'order-{n}' --effects-file '{dir}/mail.log'",
		command: "./mailer --log '{dir}/mail.log'",
	},
	{
		name: "confluent-kafka/not-idempotent", bug: notIdempotent, quick: true,
		install: pythonProgram("examples/verify/python"),
		flags: "--topic orders:3 --key 'order-{n}' --expect exactly-once " +
			`--effects-cmd 'sqlite3 -cmd ".timeout 5000" {dir}/db "select order_id from charges"'`,
		command: "python billing.py --db '{dir}/db'",
	},
	{
		name: "kafkajs/swallowed-error", bug: swallowedError, quick: true,
		install: nodeProgram("examples/verify/node"),
		flags:   "--topic orders:3 --input orders.jsonl --effects-topic invoices --effects-topic orders.dead",
		command: "node invoicing.js",
	},
	{
		name: "spring/workers", bug: aheadOfWorkers,
		install: mavenProgram("examples/verify/spring", "package"),
		flags:   `--topic orders:3 --key 'order-{n}' --effects-cmd 'sed -n /Shipped/p {dir}/*.log'`,
		command: "java -XX:TieredStopAtLevel=1 -jar target/shipping.jar '--logging.file.name={dir}/{instance}.log'",
	},
}

const (
	toLog       = "--topic orders:3 --effects-file '{dir}/log'"
	toTopicOnce = "--topic orders:3 --effects-topic invoices --expect exactly-once"

	withLog      = " --log '{dir}/log'"
	withInstance = " --instance '{instance}'"

	// These processes live for seconds, so a quick start matters more than peak speed.
	runJava = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn " +
		"-cp 'target/classes:target/dependency/*' corpus.Shop "
)

var (
	inGo     = goProgram("test/corpus/go", "shop")
	inPython = pythonProgram("test/corpus/python")
	inNode   = nodeProgram("test/corpus/node")
	inJava   = mavenProgram("test/corpus/java", "compile", "dependency:copy-dependencies")
)

var others = []service{
	{
		name: "go/workers", bug: aheadOfWorkers, quick: true,
		install: inGo, flags: toLog, command: "./shop workers" + withLog,
	},
	{
		name: "go/offsets-outside", bug: offsetsOutside, quick: true,
		install: inGo, flags: toTopicOnce, command: "./shop offsets-outside" + withInstance,
	},
	{
		name: "confluent-kafka/latest", bug: latest, quick: true,
		install: inPython, flags: toLog, command: "python confluent.py latest" + withLog,
	},
	{
		// The slow order comes after the 12 that a run may let through before it waits for a commit.
		name: "confluent-kafka/stored-offsets", bug: storedOffsets, quick: true,
		install: inPython, flags: toLog, command: "python confluent.py stored-offsets --slow-order 15" + withLog,
	},
	{
		name: "confluent-kafka/swallowed-error", bug: swallowedError,
		install: inPython, flags: toLog, command: "python confluent.py swallowed-error" + withLog,
	},
	{
		// An idempotent producer does not stop a restarted service from writing an invoice again.
		name: "confluent-kafka/plain-producer", bug: plainProducer, quick: true, narrow: true,
		install: inPython, flags: toTopicOnce, command: "python confluent.py plain-producer",
	},
	{
		name: "confluent-kafka/abort-without-rewind", bug: abortWithoutRewind, quick: true,
		install: inPython, flags: toTopicOnce, command: "python confluent.py abort-without-rewind" + withInstance,
	},
	{
		name: "aiokafka/commit-first", bug: commitFirst, quick: true,
		install: inPython, flags: toLog, command: "python aio.py commit-first" + withLog,
	},
	{
		name: "aiokafka/workers", bug: aheadOfWorkers,
		install: inPython, flags: toLog, command: "python aio.py workers" + withLog,
	},
	{
		name: "kafkajs/latest", bug: latest,
		install: inNode, flags: toLog, command: "node services.js latest" + withLog,
	},
	{
		name: "kafkajs/workers", bug: aheadOfWorkers,
		install: inNode, flags: toLog, command: "node services.js workers" + withLog,
	},
	{
		name: "java/latest", bug: latest,
		install: inJava, flags: toLog, command: runJava + "latest" + withLog,
	},
	{
		name: "java/workers", bug: aheadOfWorkers,
		install: inJava, flags: toLog, command: runJava + "workers" + withLog,
	},
	{
		name: "java/abort-without-rewind", bug: abortWithoutRewind,
		install: inJava, flags: toTopicOnce, command: runJava + "abort-without-rewind" + withInstance,
	},
	{
		name: "java/offsets-outside", bug: offsetsOutside,
		install: inJava, flags: toTopicOnce, command: runJava + "offsets-outside" + withInstance,
	},
	{
		name: "share/acknowledge-first", bug: acknowledgeFirst, quick: true,
		install: inJava, flags: toLog, command: runJava + "acknowledge-first" + withLog,
	},
	{
		name: "streams/not-idempotent", bug: notIdempotent,
		install: inJava, flags: toTopicOnce, command: runJava + "streams --state '{dir}/state-{instance}'",
	},
}
