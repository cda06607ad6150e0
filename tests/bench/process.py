"""A program under measurement: what it prints and when, its CPU time and its memory."""

import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from config import BUILD

PATIENCE_S = 900

Figures = dict[str, float]


class Sample(NamedTuple):
    rows: int
    wall_s: float
    cpu_s: float


class Process:
    """It runs in a new folder with those files. A line "progress ROWS" makes a sample."""

    def __init__(
        self,
        command: list[Any],
        files: dict[str, str] | None = None,
        settings: dict[str, str] | None = None,
    ) -> None:
        self.name = Path(command[0]).name
        self.lines: list[tuple[float, str]] = []
        self.samples: list[Sample] = []
        self.has_ended = False
        self.changed = threading.Condition()
        self.folder = tempfile.TemporaryDirectory()
        for name, text in (files or {}).items():
            Path(self.folder.name, name).write_text(text)

        self.started_at = time.time()
        self.wrapper = subprocess.Popen(
            [BUILD / "bench/measure", *command],
            cwd=self.folder.name,
            env=os.environ | (settings or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.pid = int(self.wrapper.stdout.readline().removeprefix("process "))
        self.compilers: list[Path] = []
        threading.Thread(target=self.read_lines, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.send(signal.SIGKILL)
        self.wrapper.wait()
        self.folder.cleanup()

    def send(self, number: signal.Signals) -> None:
        if self.wrapper.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def read_lines(self) -> None:
        for line in self.wrapper.stdout:
            if line.startswith("progress "):
                self.note_progress(int(line.split()[1]))
                continue
            with self.changed:
                self.lines.append((time.time(), line))
                self.changed.notify_all()
        with self.changed:
            self.has_ended = True
            self.changed.notify_all()

    def fail(self, why: str) -> SystemExit:
        return SystemExit(f"{self.name} {why}:\n" + "".join(line for _, line in self.lines[-60:]))

    def wait_for(self, pattern: str) -> tuple[float, re.Match[str]]:
        """The first line that matches, and when it came."""
        seen = 0
        with self.changed:
            while True:
                for at, line in self.lines[seen:]:
                    if found := re.search(pattern, line):
                        return at, found
                seen = len(self.lines)
                if self.has_ended or not self.changed.wait(PATIENCE_S):
                    raise self.fail(f"did not print {pattern}")

    def finish(self) -> Figures:
        """Waits for its end, and returns wall_s, cpu_s and peak_rss_mb."""
        _, cost = self.wait_for("^cost (.*)")
        if self.wrapper.wait() != 0:
            raise self.fail("failed")
        return json.loads(cost[1])

    def cpu_s(self) -> float:
        """So far. A JVM's compiler threads are left out, since in a long run they go quiet."""
        if self.name == "java" and not self.compilers:
            for task in Path(f"/proc/{self.pid}/task").iterdir():
                with suppress(OSError):
                    if "CompilerThre" in (task / "comm").read_text():
                        self.compilers.append(task / "schedstat")
        compiling_ns = sum(int(path.read_text().split()[0]) for path in self.compilers)
        clock = ~self.pid << 3 | 2  # as clock_getcpuclockid() makes it
        return (time.clock_gettime_ns(clock) - compiling_ns) / 1e9

    def forget_peak(self) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def cost_so_far(self) -> Figures:
        peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]
        return {
            "wall_s": time.time() - self.started_at,
            "cpu_s": self.cpu_s(),
            "peak_rss_mb": int(peak_kib) * 1024 / 1e6,
        }

    def note_progress(self, rows: int) -> None:
        with suppress(OSError):  # it has just ended
            self.samples.append(Sample(rows, time.monotonic(), self.cpu_s()))

    def steady_rates(self, rows: int) -> Figures:
        """Over the second half of the rows. Nothing, if the run was too short for two samples."""
        late = [sample for sample in self.samples if rows / 2 <= sample.rows < rows]
        if not late or late[0].rows == late[-1].rows:
            return {}
        span = Sample(*(last - first for first, last in zip(late[0], late[-1], strict=True)))
        return {
            "steady_rows_per_cpu_s": span.rows / span.cpu_s,
            "steady_rows_per_s": span.rows / span.wall_s,
        }
