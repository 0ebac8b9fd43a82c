"""The services on Python's clients. The Go package above describes how they are driven."""

import importlib
import signal
import socket
import sys
import threading
import time
import traceback


class Instance:
    """The settings of one running service, and its line to the test."""

    def __init__(self, line: str) -> None:
        self.settings = dict(word.split("=", 1) for word in line.split())
        self.stopping = threading.Event()
        self._resume_at: float | None = None

    def tell(self, line: str) -> str:
        with socket.create_connection(("127.0.0.1", int(self.settings["control"]))) as connection:
            connection.sendall(f"{line}\n".encode())
            return connection.makefile().readline().strip()

    def handle(self, partition: int, offset: int) -> str:
        answer = self.tell(f"handed {partition} {offset}")
        if answer == "pause":
            self._resume_at = time.monotonic() + int(self.settings["pause-ms"]) / 1000
        return answer

    def pause_is_over(self) -> bool:
        """Is true once, when a pause has lasted long enough."""
        if self._resume_at is None or time.monotonic() < self._resume_at:
            return False
        self._resume_at = None
        return True

    def note(self, error: object) -> None:
        """Logs an error that the service outlives, such as a refused commit."""
        self.tell(f"note {str(error)!r}")

    def await_stop(self) -> None:
        try:
            self.tell("running")
        finally:
            self.stopping.set()

    def run(self) -> None:
        threading.Thread(target=self.await_stop, daemon=True).start()
        try:
            library = importlib.import_module("on_" + self.settings["library"].replace("-", "_"))
            library.serve(self)
        except Exception:
            self.tell(f"failed {traceback.format_exc()!r}")
        else:
            self.tell("stopped")


def main() -> None:
    running: list[tuple[Instance, threading.Thread]] = []
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        for line in sys.stdin:
            instance = Instance(line)
            thread = threading.Thread(target=instance.run)
            running.append((instance, thread))
            thread.start()
    finally:
        for instance, _ in running:
            instance.stopping.set()
        for _, thread in running:
            thread.join()


if __name__ == "__main__":
    main()
