"""A scripted model on a loopback port, which writes simulated kernels."""

import json
import random
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from overnight.rig import simulated_kernel

# A real reply is about this long.
PROSE = "The loads should be wider. " * 500


@dataclass
class Endpoint:
    seed: int
    script: Mapping[str, int]
    failing: float  # the share of requests that fail, and the share of replies that hold no kernel
    thinking_seconds: float = 0
    url: str = ""
    requests: int = 0
    failures: int = 0
    sent: list[int] = field(default_factory=list)  # the serials of whole replies
    lock: threading.Lock = field(default_factory=threading.Lock)

    def respond(self) -> tuple[int, bytes]:
        """The status and the body of the next response."""
        with self.lock:
            self.requests += 1
            serial = self.requests + 1
            draw = random.Random(f"{self.seed} {serial}")
            if draw.random() < self.failing:
                self.failures += 1
                return draw.choice([(500, b"oops"), (429, b"{}"), (200, b'data: {"choi'), (200, b"\xff\0")])
            self.sent.append(serial)
        text = f"Reply {serial}.\n\n{PROSE}"
        if draw.random() >= self.failing:
            text += f"\n```cuda\n{simulated_kernel(serial, self.script)}```\n"
        usage = {"prompt_tokens": 9000, "completion_tokens": 7000}
        return 200, json.dumps({"choices": [{"message": {"content": text}}], "usage": usage}).encode()

    def options(self, requests: int) -> list[str]:
        return ["--llm", self.url, "--model", "scripted", "--requests", str(requests)]


@contextmanager
def serve(endpoint: Endpoint) -> Iterator[Endpoint]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            with suppress(ConnectionError):  # stoker has been killed
                self.rfile.read(int(self.headers["Content-Length"]))
                time.sleep(endpoint.thinking_seconds)
                status, body = endpoint.respond()
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield endpoint
        finally:
            server.shutdown()
