"""Programs, and stand-ins for what they call, that last as long as a test."""

import os
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ["METRICS_BUILD"]) / "bin"
TOOLS = ROOT / ".deps/metrics/usr/bin"
PATIENCE = 60


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.processes: list[subprocess.Popen] = []

    def write(self, name: str, text: str) -> Path:
        """A reader sees all of the file or none."""
        path, draft = self.folder / name, self.folder / "draft"
        path.parent.mkdir(exist_ok=True)
        draft.write_text(text)
        return draft.rename(path)

    def call(self, *command: str | Path, stdin: str = "") -> str:
        done = subprocess.run(command, input=stdin, text=True, capture_output=True, cwd=ROOT)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def start(self, *command: str | Path, **settings: Any) -> subprocess.Popen:
        """Of the services' settings, it gets only those that are passed on here."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("RUNNEL__")}
        environment |= {f"RUNNEL__{key.upper()}": str(value) for key, value in settings.items()}
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        self.processes.append(process)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def start_worker(self, pipeline: str, **settings: Any) -> subprocess.Popen:
        path = self.write("pipeline.yaml", pipeline)
        return self.start(PROGRAMS / "runnel", "run", path, admin_api_port=0, **settings)

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def wait_until(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline or any(p.poll() is not None for p in self.processes):
                self.fail(f"the wait is over; the programs wrote:\n{self.log()}")
            time.sleep(0.05)

    def serve(self, answer: Callable[[Request], tuple[int, bytes]]) -> str:
        """Returns the server's URL."""

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, reply = answer(Request(self.path, self.headers, body))
                self.send_response(status)
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            do_GET = do_POST

            def log_message(self, *_: Any) -> None:
                pass

        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"
