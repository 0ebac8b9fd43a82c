"""Services on confluent-kafka. Each has one bug under --faulty, and its cure otherwise."""

import logging
import signal
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition

import shop

stopping = threading.Event()

MANUAL_COMMIT = {"auto.offset.reset": "earliest", "enable.auto.commit": "false"}


def subscribe(settings: dict[str, str]) -> closing[Consumer]:
    consumer = Consumer({"bootstrap.servers": shop.BROKER, "group.id": "shop", **settings})
    consumer.subscribe(["orders"])
    return closing(consumer)


def orders(consumer: Consumer) -> Iterator[Message]:
    while not stopping.is_set():
        message = consumer.poll(0.2)
        if message is None:
            continue
        if message.error():
            logging.warning("poll: %s", message.error())
        else:
            yield message


def commit(consumer: Consumer, message: Message) -> None:
    try:
        consumer.commit(message=message, asynchronous=False)
    except KafkaException as error:
        logging.warning("commit: %s", error)


def latest(arguments: Namespace) -> None:
    """By default a group without a commit starts at the end, and so skips what came while it was down."""
    settings = {"enable.auto.commit": "false"} if arguments.faulty else MANUAL_COMMIT
    with subscribe(settings) as consumer:
        for message in orders(consumer):
            shop.handle(arguments.log, message.key())
            commit(consumer, message)


def stored_offsets(arguments: Namespace) -> None:
    """By default poll() stores a record's offset, and a background thread commits it while the work goes on.

    With --slow-order, one order takes longer than the commit interval, so a commit is sure to fall within its work.
    """
    settings = {"auto.offset.reset": "earliest"}
    if not arguments.faulty:
        settings["enable.auto.offset.store"] = "false"
    with subscribe(settings) as consumer:
        for count, message in enumerate(orders(consumer), start=1):
            if count == arguments.slow_order:
                shop.stall_once(arguments.log.with_suffix(".stalled"))
            shop.handle(arguments.log, message.key())
            if not arguments.faulty:
                consumer.store_offsets(message)


def swallowed_error(arguments: Namespace) -> None:
    """The bug logs a timeout and commits. The cure tries again. The group is on the KIP-848 protocol."""
    gateway = shop.Gateway()
    with subscribe({**MANUAL_COMMIT, "group.protocol": "consumer"}) as consumer:
        for message in orders(consumer):
            while True:
                try:
                    gateway.call()
                    shop.record(arguments.log, message.key())
                    break
                except TimeoutError:
                    logging.exception("the order failed")
                    if arguments.faulty:
                        break
            commit(consumer, message)


def plain_producer(arguments: Namespace) -> None:
    """By default the producer is not idempotent, so a retry writes the invoice again."""
    settings = {} if arguments.faulty else {"enable.idempotence": "true"}
    producer = Producer({"bootstrap.servers": shop.BROKER, **settings})
    failures: list[object] = []
    with subscribe(MANUAL_COMMIT) as consumer:
        for message in orders(consumer):
            producer.produce(
                "invoices",
                key=message.key(),
                value=b"invoice",
                on_delivery=lambda error, _: failures.append(error) if error else None,
            )
            producer.flush()
            if failures:
                raise KafkaException(failures[0])
            commit(consumer, message)


def abort_without_rewind(arguments: Namespace) -> None:
    """An abort does not move the consumer back, so the next commit passes the aborted order.

    Any error of Kafka's ends the process, and its supervisor starts it again.
    """
    gateway = shop.Gateway()
    producer = Producer(
        {
            "bootstrap.servers": shop.BROKER,
            "transactional.id": f"shop-{arguments.instance}",
            # Once librdkafka has lost every connection and bootstrapped again, send_offsets_to_transaction hangs:
            # https://github.com/confluentinc/librdkafka/issues/5511
            "metadata.recovery.strategy": "none",
        }
    )
    producer.init_transactions()
    with subscribe(MANUAL_COMMIT) as consumer:
        for message in orders(consumer):
            partition, offset = message.partition() or 0, message.offset() or 0
            producer.begin_transaction()
            try:
                producer.produce("invoices", key=message.key(), value=b"invoice")
                gateway.call()
            except TimeoutError:
                logging.exception("the order failed")
                producer.abort_transaction()
                if not arguments.faulty:
                    consumer.seek(TopicPartition("orders", partition, offset))
                continue
            positions = [TopicPartition("orders", partition, offset + 1)]
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()


SERVICES = {
    "latest": latest,
    "stored-offsets": stored_offsets,
    "swallowed-error": swallowed_error,
    "plain-producer": plain_producer,
    "abort-without-rewind": abort_without_rewind,
}

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    parsed = shop.parse_arguments(SERVICES)
    SERVICES[parsed.service](parsed)
