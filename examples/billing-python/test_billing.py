"""One test that fails and one that passes, judged by Weir's audit through its HTTP API.

    weir serve --memory --enable-faults &
    pip install confluent-kafka
    python -m unittest

Start a new broker for each run, so that the groups are new.
"""

import json
import os
import unittest
import urllib.request
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from billing import Biller

BROKER = {"bootstrap.servers": os.environ.get("WEIR_BOOTSTRAP_SERVER", "127.0.0.1:9092")}
API = os.environ.get("WEIR_URL", "http://127.0.0.1:9192") + "/api/v1"


def call(path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
    """Sends a GET, or a POST if there is a body."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(API + path, data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=120) as response:
        return json.load(response)


class RestartTest(unittest.TestCase):
    def test_default_settings(self) -> None:
        """Fails, with the offset that was lost and the fix."""
        self.order_during_a_restart("default", {})

    def test_fixed_settings(self) -> None:
        billed = self.order_during_a_restart("fixed", {"auto.offset.reset": "earliest"})
        self.assertEqual(billed, ["one teapot"])

    def order_during_a_restart(self, name: str, settings: dict[str, str]) -> list[str]:
        topic, group = f"orders-{name}", f"billing-{name}"
        settings = {**BROKER, "group.id": group, **settings}
        admin = AdminClient(BROKER)
        admin.create_topics([NewTopic(topic, 1)])[topic].result()

        before = Biller(topic, settings)
        before.drain()
        before.close()

        producer = Producer(BROKER)
        producer.produce(topic, "one teapot")
        producer.flush()

        # The biller must also get over a commit that is refused once.
        refusal = {"fault": "error", "error": "COORDINATOR_LOAD_IN_PROGRESS"}
        call("/faults/rules", {**refusal, "api": "OffsetCommit", "group": group, "count": 1})
        after = Biller(topic, settings)
        after.drain()
        after.close()

        for finding in call(f"/audit?group={group}")["findings"]:
            if finding["kind"] in {"skipped", "redelivered"} and not finding["expected"]:
                self.fail(f"{finding['explanation']}\nFix: {finding['fix']}")
        return after.billed
