"""The service on confluent-kafka: it takes one record, handles it and commits it."""

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from service import Instance


def configuration(settings: dict[str, str]) -> dict[str, str]:
    common = {
        "bootstrap.servers": settings["bootstrap"],
        "client.id": settings["client-id"],
        "group.id": settings["group"],
        "group.protocol": settings["protocol"],
        "auto.offset.reset": settings["reset"],
        "enable.auto.commit": "false",
        "max.poll.interval.ms": settings["poll-ms"],
        "topic.metadata.refresh.interval.ms": settings["metadata-ms"],
    }
    if settings["protocol"] == "consumer":
        return common | {"group.remote.assignor": settings["assignor"]}
    return common | {
        "partition.assignment.strategy": settings["assignor"],
        "session.timeout.ms": settings["session-ms"],
        "heartbeat.interval.ms": "500",
    }


def handle(instance: Instance, consumer: Consumer, message: Message) -> None:
    partition = message.partition()
    offset = message.offset()
    if message.error() is not None or partition is None or offset is None:
        instance.note(message.error())
        return
    answer = instance.handle(partition, offset)
    if answer == "retry":
        consumer.seek(TopicPartition(instance.settings["topic"], partition, offset))
        return
    if answer == "pause":
        consumer.pause(consumer.assignment())
    try:
        consumer.commit(message=message, asynchronous=False)
    except KafkaException as error:
        instance.note(error)


def serve(instance: Instance) -> None:
    consumer = Consumer(configuration(instance.settings))
    consumer.subscribe([instance.settings["topic"]])
    while not instance.stopping.is_set():
        if instance.pause_is_over():
            consumer.resume(consumer.assignment())
        message = consumer.poll(0.25)
        if message is not None:
            handle(instance, consumer, message)
    consumer.close()
