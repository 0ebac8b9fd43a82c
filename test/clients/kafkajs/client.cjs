// Writes or reads with KafkaJS, for the Go tests of this package.
//
//   produce: one record for each KEY:VALUE line of standard input
//   consume: prints PARTITION OFFSET KEY:VALUE lines until SIGTERM

const { text } = require("node:stream/consumers");
const { parseArgs } = require("node:util");
const { CompressionTypes, Kafka } = require("kafkajs");

const codecs = { gzip: CompressionTypes.GZIP };

async function produce(kafka, { topic, codec, transaction }) {
	const lines = (await text(process.stdin)).trimEnd().split("\n");
	const messages = lines.map((line) => {
		const [key, value] = line.split(":");
		return { key, value };
	});
	const batch = { topic, messages, compression: codecs[codec] };
	const producer = kafka.producer(
		transaction ? { transactionalId: transaction, idempotent: true } : {},
	);
	await producer.connect();
	if (transaction) {
		const open = await producer.transaction();
		await open.send(batch);
		await open.commit();
	} else {
		await producer.send(batch);
	}
	await producer.disconnect();
}

async function consume(kafka, { topic, group }) {
	const consumer = kafka.consumer({ groupId: group });
	process.once("SIGTERM", () => consumer.disconnect());
	await consumer.connect();
	await consumer.subscribe({ topic, fromBeginning: true });
	await consumer.run({
		eachMessage: async ({ partition, message: { offset, key, value } }) => {
			process.stdout.write(`${partition} ${offset} ${key}:${value}\n`);
		},
	});
}

const { values, positionals } = parseArgs({
	allowPositionals: true,
	options: {
		broker: { type: "string" },
		topic: { type: "string" },
		group: { type: "string" },
		codec: { type: "string" },
		transaction: { type: "string" },
	},
});

// KafkaJS logs to standard output, which carries the records here.
const logCreator = () => (entry) => console.error(entry.label, entry.log);
const kafka = new Kafka({ brokers: [values.broker], logCreator });
const run = { produce, consume }[positionals[0]];
run(kafka, values);
