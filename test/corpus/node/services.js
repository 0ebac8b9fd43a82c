// Services on KafkaJS. Each has one bug under --faulty, and its cure otherwise.

import { appendFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Kafka } from "kafkajs";

const WORK_MILLISECONDS = 50;

const { values: flags, positionals } = parseArgs({
	allowPositionals: true,
	options: {
		log: { type: "string", default: "orders.log" },
		faulty: { type: "boolean", default: false },
	},
});
const kafka = new Kafka({
	brokers: [process.env.KAFKA_BOOTSTRAP_SERVERS ?? "localhost:9092"],
});

/**
 * @param {import("kafkajs").KafkaMessage} order
 * @returns {Promise<void>}
 */
async function handle(order) {
	await sleep(WORK_MILLISECONDS);
	await appendFile(flags.log, `handled ${order.key}\n`);
}

/**
 * @param {{fromBeginning?: boolean}} start
 * @param {import("kafkajs").ConsumerRunConfig} handler
 * @returns {Promise<void>}
 */
async function consume(start, handler) {
	const consumer = kafka.consumer({ groupId: "shop" });
	process.once("SIGTERM", () => consumer.disconnect());
	consumer.on(consumer.events.CRASH, ({ payload }) => {
		if (!payload.restart) process.exit(1);
	});
	await consumer.connect();
	await consumer.subscribe({ topic: "orders", ...start });
	await consumer.run(handler);
}

/** @type {Record<string, () => Promise<void>>} */
const services = {
	// By default a group without a commit starts at the end.
	latest: () =>
		consume(flags.faulty ? {} : { fromBeginning: true }, {
			eachMessage: ({ message }) => handle(message),
		}),

	// Without the await, KafkaJS commits the batch while its handlers still run.
	workers: () =>
		consume(
			{ fromBeginning: true },
			{
				eachBatch: async ({ batch }) => {
					const handlers = batch.messages.map(handle);
					if (!flags.faulty) await Promise.all(handlers);
				},
			},
		),
};

await services[positionals[0]]();
