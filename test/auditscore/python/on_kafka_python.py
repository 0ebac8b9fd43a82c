"""The service on kafka-python: it polls a few records, handles them and commits them."""

from kafka import KafkaConsumer, OffsetAndMetadata
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.errors import KafkaError

from service import Instance

ASSIGNORS = {
    "range": RangePartitionAssignor,
    "roundrobin": RoundRobinPartitionAssignor,
    "sticky": StickyPartitionAssignor,
    "cooperative-sticky": CooperativeStickyAssignor,
}


def connect(settings: dict[str, str]) -> KafkaConsumer:
    return KafkaConsumer(
        settings["topic"],
        bootstrap_servers=settings["bootstrap"],
        client_id=settings["client-id"],
        group_id=settings["group"],
        auto_offset_reset=settings["reset"],
        enable_auto_commit=False,
        partition_assignment_strategy=[ASSIGNORS[settings["assignor"]]],
        session_timeout_ms=int(settings["session-ms"]),
        heartbeat_interval_ms=500,
        max_poll_interval_ms=int(settings["poll-ms"]),
        max_poll_records=5,
        metadata_max_age_ms=int(settings["metadata-ms"]),
    )


def poll_timeout_ms(settings: dict[str, str]) -> int:
    """If a poll times out while kafka-python 3.0 rejoins for a new partition, it never finishes that join."""
    patient_ms = 10_000
    expects_new_partition = int(settings["metadata-ms"]) < patient_ms
    return patient_ms if expects_new_partition else 500


def poll_once(instance: Instance, consumer: KafkaConsumer) -> None:
    handled = {}
    for partition, records in consumer.poll(timeout_ms=poll_timeout_ms(instance.settings)).items():
        for record in records:
            answer = instance.handle(record.partition, record.offset)
            if answer == "retry":
                consumer.seek(partition, record.offset)
                break
            if answer == "pause":
                consumer.pause(*consumer.assignment())
            handled[partition] = OffsetAndMetadata(record.offset + 1, "", -1)
    if handled:
        consumer.commit(handled)


def serve(instance: Instance) -> None:
    consumer = connect(instance.settings)
    consumer.partitions_for_topic(instance.settings["topic"])  # or the topic's partitions are new after the first join
    while not instance.stopping.is_set():
        if instance.pause_is_over():
            consumer.resume(*consumer.paused())
        try:
            poll_once(instance, consumer)
        except KafkaError as error:
            instance.note(error)
    consumer.close()
