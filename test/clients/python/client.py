"""Writes or reads with confluent-kafka, for the Go tests of this package.

    client.py produce TOPIC SETTING=VALUE...   one record for each KEY:VALUE line of standard input
    client.py consume TOPIC SETTING=VALUE...   prints PARTITION OFFSET KEY:VALUE lines until SIGTERM

The settings are librdkafka's. With an empty group.id it reads every partition, outside any group.
"""

import signal
import sys
import threading

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition


def produce(topic: str, settings: dict[str, str]) -> None:
    failures: list[KafkaError] = []

    def note_failure(error: KafkaError | None, _message: Message) -> None:
        if error is not None:
            failures.append(error)

    producer = Producer(settings)
    transactional = "transactional.id" in settings
    if transactional:
        producer.init_transactions()
        producer.begin_transaction()
    for line in sys.stdin:
        key, value = line.rstrip("\n").split(":", 1)
        producer.produce(topic, key=key, value=value, on_delivery=note_failure)
    producer.flush()
    if failures:
        raise KafkaException(failures[0])
    if transactional:
        producer.commit_transaction()


def consume(topic: str, settings: dict[str, str]) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    if settings["group.id"]:
        consumer = Consumer(settings)
        consumer.subscribe([topic])
    else:  # the library wants a group id even so
        consumer = Consumer({**settings, "group.id": "unused", "enable.auto.commit": "false"})
        partitions = consumer.list_topics(topic).topics[topic].partitions
        consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in partitions])
    while not stopping.is_set():
        message = consumer.poll(0.1)
        if message is None:
            continue
        if message.error() is not None:
            raise KafkaException(message.error())
        pair = f"{(message.key() or b'').decode()}:{message.value().decode()}"
        print(message.partition(), message.offset(), pair, flush=True)
    consumer.close()


def main() -> None:
    mode, topic, *settings = sys.argv[1:]
    run = {"produce": produce, "consume": consume}[mode]
    run(topic, dict(setting.split("=", 1) for setting in settings))


if __name__ == "__main__":
    main()
