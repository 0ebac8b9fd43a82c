"""Services on aiokafka. Each has one bug under --faulty, and its cure otherwise."""

import asyncio
import logging
import signal
from argparse import Namespace
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TypeAlias

from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.errors import KafkaError

import shop

stopping = asyncio.Event()

Order: TypeAlias = ConsumerRecord[bytes, bytes]


def subscribe(*, auto_commit: bool) -> AIOKafkaConsumer:
    return AIOKafkaConsumer(
        "orders",
        bootstrap_servers=shop.BROKER,
        group_id="shop",
        auto_offset_reset="earliest",
        enable_auto_commit=auto_commit,
    )


async def batches(consumer: AIOKafkaConsumer) -> AsyncIterator[list[Order]]:
    while not stopping.is_set():
        by_partition = await consumer.getmany(timeout_ms=200)
        if by_partition:
            yield [order for orders in by_partition.values() for order in orders]


async def handle(log: Path, order: Order) -> None:
    await asyncio.sleep(shop.WORK_SECONDS)
    shop.record(log, order.key)


async def commit(consumer: AIOKafkaConsumer) -> None:
    try:
        await consumer.commit()
    except KafkaError as error:
        logging.warning("commit: %s", error)


async def commit_first(arguments: Namespace) -> None:
    """The bug commits a batch as soon as it has it."""
    async with subscribe(auto_commit=False) as consumer:
        async for batch in batches(consumer):
            if arguments.faulty:
                await commit(consumer)
            for order in batch:
                await handle(arguments.log, order)
            if not arguments.faulty:
                await commit(consumer)


async def workers(arguments: Namespace) -> None:
    """Auto commit covers what is still in the queue. The cure commits when the queue is empty."""
    queue: asyncio.Queue[Order] = asyncio.Queue()

    async def work() -> None:
        while True:
            await handle(arguments.log, await queue.get())
            queue.task_done()

    tasks = [asyncio.create_task(work()) for _ in range(2)]
    async with subscribe(auto_commit=arguments.faulty) as consumer:
        async for batch in batches(consumer):
            for order in batch:
                queue.put_nowait(order)
            if not arguments.faulty:
                await queue.join()
                await commit(consumer)
        await queue.join()
    for task in tasks:
        task.cancel()


SERVICES = {"commit-first": commit_first, "workers": workers}


async def main() -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    arguments = shop.parse_arguments(SERVICES)
    await SERVICES[arguments.service](arguments)


if __name__ == "__main__":
    asyncio.run(main())
