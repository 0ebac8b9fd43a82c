// Writes an invoice to the topic "invoices" for each order. An order that it cannot read goes to "orders.dead".
//
// With --faulty it only logs such an order, which is then committed and gone.
// docs/verify-guide.md shows how `weir verify` finds that.

import { parseArgs } from "node:util";
import { Kafka } from "kafkajs";

const { values: flags } = parseArgs({
	options: { faulty: { type: "boolean" } },
});
const kafka = new Kafka({
	brokers: [process.env.KAFKA_BOOTSTRAP_SERVERS ?? "localhost:9092"],
});
const consumer = kafka.consumer({ groupId: "invoicing" });
const producer = kafka.producer();

/**
 * @param {string} text an order, as JSON
 * @returns {string} its invoice, as JSON
 */
function invoiceFor(text) {
	/** @type {{id: string, prices: number[]}} */
	const order = JSON.parse(text);
	const total = order.prices.reduce((sum, price) => sum + price, 0);
	return JSON.stringify({ order: order.id, total });
}

/**
 * A failed send throws, so KafkaJS does not commit the order, and serves it again.
 * @type {import("kafkajs").EachMessageHandler}
 */
async function handle({ message: { key, value } }) {
	let invoice;
	try {
		invoice = invoiceFor(String(value));
	} catch (error) {
		console.error(`cannot invoice ${key}: ${error}`);
		if (!flags.faulty) {
			await producer.send({ topic: "orders.dead", messages: [{ key, value }] });
		}
		return;
	}
	await producer.send({
		topic: "invoices",
		messages: [{ key, value: invoice }],
	});
}

process.once("SIGTERM", async () => {
	await consumer.disconnect();
	await producer.disconnect();
});
// KafkaJS restarts its consumer after most errors. After the others, the supervisor must.
consumer.on(consumer.events.CRASH, ({ payload }) => {
	if (!payload.restart) process.exit(1);
});

await producer.connect();
await consumer.connect();
await consumer.subscribe({ topic: "orders", fromBeginning: true });
await consumer.run({ eachMessage: handle });
