// The service on KafkaJS. The Go package above describes how it is driven.
// KafkaJS commits the records that eachMessage has finished, at the end of each batch.

const net = require("node:net");
const readline = require("node:readline");
const { text } = require("node:stream/consumers");
const { Kafka, logLevel } = require("kafkajs");

// Sends the test a line and gives its answer, which is empty if the test has ended.
async function tell(settings, line) {
	const socket = net.connect(Number(settings.control), "127.0.0.1");
	socket.write(`${line}\n`);
	const answer = await text(socket).catch(() => "");
	return answer.trim();
}

function createConsumer(settings) {
	const kafka = new Kafka({
		brokers: [settings.bootstrap],
		clientId: settings["client-id"],
		logLevel: logLevel.WARN,
		logCreator: () => (entry) =>
			tell(settings, `note ${JSON.stringify(entry.log.message)}`),
	});
	return kafka.consumer({
		groupId: settings.group,
		sessionTimeout: Number(settings["session-ms"]),
		rebalanceTimeout: Number(settings["poll-ms"]),
		heartbeatInterval: 500,
		maxWaitTimeInMs: 500,
		metadataMaxAge: Number(settings["metadata-ms"]),
	});
}

async function serve(settings, terminated) {
	const consumer = createConsumer(settings);
	const stopping = Promise.race([terminated, tell(settings, "running")]);
	await consumer.connect();
	await consumer.subscribe({
		topic: settings.topic,
		fromBeginning: settings.reset === "earliest",
	});
	await consumer.run({
		eachMessage: async ({ topic, partition, message: { offset }, pause }) => {
			const answer = await tell(settings, `handed ${partition} ${offset}`);
			if (answer === "pause") {
				setTimeout(pause(), Number(settings["pause-ms"]));
			}
			if (answer === "retry") {
				consumer.seek({ topic, partition, offset });
			}
		},
	});
	await stopping;
	await consumer.disconnect();
}

async function run(line, terminated) {
	const words = line.split(" ").map((word) => word.split("="));
	const settings = Object.fromEntries(words);
	try {
		await serve(settings, terminated);
		await tell(settings, "stopped");
	} catch (error) {
		await tell(settings, `failed ${JSON.stringify(error.stack)}`);
	}
}

const running = [];
const terminated = new Promise((resolve) => process.once("SIGTERM", resolve));
readline
	.createInterface({ input: process.stdin })
	.on("line", (line) => running.push(run(line, terminated)));
terminated.then(() => Promise.all(running)).then(() => process.exit(0));
