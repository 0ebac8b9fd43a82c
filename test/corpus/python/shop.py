"""What the Python services share: their arguments, and the work that they do on an order."""

import argparse
import os
import time
from collections.abc import Iterable
from pathlib import Path

BROKER = os.environ["KAFKA_BOOTSTRAP_SERVERS"]
WORK_SECONDS = 0.05
STALL_SECONDS = 7  # auto commit comes every 5


def parse_arguments(services: Iterable[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("service", choices=list(services))
    parser.add_argument("--log", type=Path, help="the file that gets a line for each order")
    parser.add_argument("--instance", default="0", help="which copy of the service this is")
    parser.add_argument("--slow-order", type=int, help="which of a process's orders stalls, counted from 1")
    parser.add_argument("--faulty", action="store_true", help="run with the bug, in place of its cure")
    return parser.parse_args()


def record(log: Path, order: bytes | None) -> None:
    with log.open("ab") as file:
        file.write(b"handled %s\n" % order)


def handle(log: Path, order: bytes | None) -> None:
    time.sleep(WORK_SECONDS)
    record(log, order)


def stall_once(marker: Path) -> None:
    """Waits for a remote service that is slow only the first time, as the marker file remembers."""
    if not marker.exists():
        marker.touch()
        time.sleep(STALL_SECONDS)


class Gateway:
    """A remote service that times out once, on the third call of each process."""

    FAILING_CALL = 3

    def __init__(self) -> None:
        self._calls = 0

    def call(self) -> None:
        self._calls += 1
        time.sleep(WORK_SECONDS)
        if self._calls == self.FAILING_CALL:
            raise TimeoutError("the gateway did not answer")
