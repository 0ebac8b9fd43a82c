"""A consumer that bills orders, and commits each once it is billed."""

from confluent_kafka import Consumer, KafkaError, KafkaException


class Biller:
    """With librdkafka's default of auto.offset.reset=latest, it loses what is ordered before its first commit."""

    def __init__(self, topic: str, settings: dict[str, str]) -> None:
        self.billed: list[str] = []
        self._consumer = Consumer({"enable.auto.commit": "false", "enable.partition.eof": "true", **settings})
        self._consumer.subscribe([topic])

    def drain(self, timeout_seconds: float = 120) -> None:
        """Bills orders until it reaches the end of a partition."""
        while (message := self._consumer.poll(timeout_seconds)) is not None:
            error = message.error()
            if error is not None and error.code() == KafkaError._PARTITION_EOF:
                return
            if error is not None:
                raise KafkaException(error)
            self.billed.append(message.value().decode())
            self._consumer.commit(message, asynchronous=False)
        raise TimeoutError("the broker sent nothing")

    def close(self) -> None:
        self._consumer.close()
