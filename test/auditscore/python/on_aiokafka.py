"""The service on aiokafka: it takes a few records, handles them and commits them."""

import asyncio

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from aiokafka.errors import KafkaError

from service import Instance

ASSIGNORS = {
    "range": RangePartitionAssignor,
    "roundrobin": RoundRobinPartitionAssignor,
    "sticky": StickyPartitionAssignor,
}


class FinishBatch(ConsumerRebalanceListener):
    """Makes a rebalance, which aiokafka runs in the background, wait for the batch in hand."""

    def __init__(self) -> None:
        self.handling = asyncio.Lock()

    async def on_partitions_revoked(self, revoked: list[TopicPartition]) -> None:
        async with self.handling:
            pass

    async def on_partitions_assigned(self, assigned: list[TopicPartition]) -> None:
        pass


def configure(settings: dict[str, str]) -> AIOKafkaConsumer:
    # The sticky assignor keeps its state in its class, and this process runs many consumers.
    assignor = type("OwnAssignor", (ASSIGNORS[settings["assignor"]],), {})
    return AIOKafkaConsumer(
        bootstrap_servers=settings["bootstrap"],
        client_id=settings["client-id"],
        group_id=settings["group"],
        auto_offset_reset=settings["reset"],
        enable_auto_commit=False,
        partition_assignment_strategy=[assignor],
        session_timeout_ms=int(settings["session-ms"]),
        heartbeat_interval_ms=500,
        max_poll_interval_ms=int(settings["poll-ms"]),
        max_poll_records=5,
        metadata_max_age_ms=int(settings["metadata-ms"]),
    )


async def handle(
    instance: Instance, consumer: AIOKafkaConsumer, batch: dict[TopicPartition, list[ConsumerRecord]]
) -> None:
    handled = {}
    for partition, records in batch.items():
        for record in records:
            answer = await asyncio.to_thread(instance.handle, record.partition, record.offset)
            if answer == "retry":
                consumer.seek(partition, record.offset)
                break
            if answer == "pause":
                consumer.pause(*consumer.assignment())
            handled[partition] = record.offset + 1
    if not handled:
        return
    try:
        await consumer.commit(handled)
    except KafkaError as error:
        instance.note(error)


async def consume(instance: Instance) -> None:
    listener = FinishBatch()
    consumer = configure(instance.settings)
    consumer.subscribe([instance.settings["topic"]], listener=listener)
    async with consumer:
        while not instance.stopping.is_set():
            if instance.pause_is_over():
                consumer.resume(*consumer.paused())
            batch = await consumer.getmany(timeout_ms=500)
            async with listener.handling:
                await handle(instance, consumer, batch)


def serve(instance: Instance) -> None:
    asyncio.run(consume(instance))
