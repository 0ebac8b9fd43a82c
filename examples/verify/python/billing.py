"""Charges each order once, in a SQLite database.

With --faulty it inserts a row for every delivery, so an order that Kafka serves again is charged again.
docs/verify-guide.md shows how `weir verify` finds that.
"""

import argparse
import logging
import os
import signal
import sqlite3
import threading
import time

from confluent_kafka import Consumer, KafkaException

PRICING_SECONDS = 0.05  # stands for the call that works out the amount

CHARGE_ALWAYS = "INSERT INTO charges (order_id) VALUES (:id)"
CHARGE_ONCE = "INSERT INTO charges (order_id) SELECT :id WHERE NOT EXISTS (SELECT 1 FROM charges WHERE order_id = :id)"


def bill(consumer: Consumer, database: sqlite3.Connection, charge: str, stopping: threading.Event) -> None:
    while not stopping.is_set():
        message = consumer.poll(0.2)
        if message is None:
            continue
        if message.error():
            logging.warning("poll: %s", message.error())
            continue
        time.sleep(PRICING_SECONDS)
        with database:
            database.execute(charge, {"id": (message.key() or b"").decode()})
        try:
            consumer.commit(message=message, asynchronous=False)
        except KafkaException as error:
            # The next commit covers this order, or it is served again.
            logging.warning("commit: %s", error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", default="billing.db", help="the SQLite file")
    parser.add_argument("--faulty", action="store_true", help="do not check for an earlier charge")
    arguments = parser.parse_args()

    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    database = sqlite3.connect(arguments.db)
    database.execute("CREATE TABLE IF NOT EXISTS charges (order_id TEXT NOT NULL)")
    consumer = Consumer(
        {
            "bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"],
            "group.id": "billing",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
        }
    )
    consumer.subscribe(["orders"])
    try:
        bill(consumer, database, CHARGE_ALWAYS if arguments.faulty else CHARGE_ONCE, stopping)
    finally:
        consumer.close()
        database.close()


if __name__ == "__main__":
    main()
