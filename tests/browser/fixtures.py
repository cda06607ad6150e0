"""A worker to look at, and a web server that is not the worker."""

import http.server
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from chromium import PATIENCE_S


@contextmanager
def worker(program: Path, folder: Path, pipeline: str, **settings: str) -> Iterator[str]:
    """Runs the pipeline in that folder, and yields the URL of its web view."""
    (folder / "pipeline.yaml").write_text(pipeline)
    log = folder / "worker.log"
    settings = {"admin_api_port": "0", **settings}
    env = {"PATH": os.environ["PATH"]} | {f"RUNNEL__{k.upper()}": v for k, v in settings.items()}
    with log.open("w") as output:
        process = subprocess.Popen(
            [program.resolve(), "run", "pipeline.yaml"], cwd=folder, env=env, stderr=output
        )
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.search(r"inspect at (http://[\d.:]+)\n", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield found[1]
    finally:
        process.kill()
        process.wait()


@contextmanager
def other_site(on_post: Callable[[], int]) -> Iterator[str]:
    """Yields the URL of an empty page. `on_post` gives the status for each POST."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def reply(self, status: int) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>elsewhere</h1>")

        def do_GET(self) -> None:
            self.reply(200)

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.reply(on_post())

        def log_message(self, *_: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a worker may be killed in mid-request
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def add_file(folder: Path, name: str, lines: list[str]) -> None:
    """It appears whole, for a file source that watches the folder."""
    folder.mkdir(exist_ok=True)
    draft = folder.with_suffix(".draft")
    draft.write_text("".join(f"{line}\n" for line in lines))
    draft.rename(folder / f"{name}.jsonl")
