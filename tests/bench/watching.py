"""Measures what sampling and metrics cost, while a client watches and a scraper scrapes.

docs/development.md describes the method.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from statistics import median

from bench import BUILD, RESULTS, ROWS, RUNS, fill_topic
from scenarios import SCENARIOS, Scenario

COUNTED_ROWS = ROWS // 50 * 10
SCRAPE_INTERVAL_S = 1
SLOWED_SCRAPE_INTERVAL_S = 15  # under Valgrind, which slows the rows and not the clock
SERVING_THREADS = {"admin", "http-server", "otlp"}

fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


@dataclass
class Audience:
    """Stays until the worker ends, and with it their connections."""

    url: str
    pid: int
    interval_s: int
    samples: int = 0
    scrapes: int = 0
    thread_ns: dict[tuple[str, str], int] = field(default_factory=dict)

    def watch(self) -> None:
        with suppress(OSError, HTTPException), fetch(f"{self.url}/admin/events") as events:
            for line in events:
                self.samples += b'"type":"row"' in line

    def scrape(self, ended: threading.Event) -> None:
        with suppress(OSError, HTTPException):
            while not ended.is_set():
                with fetch(f"{self.url}/metrics") as reply:
                    self.scrapes += b"streamling_output_rows_total" in reply.read()
                ended.wait(self.interval_s)

    def note_cpu(self) -> None:
        with suppress(OSError, IndexError):
            for task in Path(f"/proc/{self.pid}/task").iterdir():
                name = (task / "comm").read_text().strip()
                self.thread_ns[task.name, name] = int((task / "schedstat").read_text().split()[0])

    def attend(self, worker: subprocess.Popen[str]) -> None:
        ended = threading.Event()
        threads = [
            threading.Thread(target=self.watch),
            threading.Thread(target=self.scrape, args=[ended]),
        ]
        for thread in threads:
            thread.start()
        while worker.poll() is None:
            self.note_cpu()
            time.sleep(0.02)
        ended.set()
        for thread in threads:
            thread.join()
        if not self.samples or not self.scrapes:
            sys.exit("the worker ended before it was watched and scraped; raise BENCH_ROWS")

    def serving_share(self) -> float:
        serving = sum(ns for (_, name), ns in self.thread_ns.items() if name in SERVING_THREADS)
        return serving / sum(self.thread_ns.values())


def run(command: list[str], scenario: Scenario, topic: str, rows: int) -> tuple[str, Audience]:
    """Returns the log. A worker that has an admin server gets an audience."""
    settings = {
        "RUNNEL__APPLICATION_ID": f"bench-{uuid.uuid4().hex}",
        "RUNNEL__NUM_RECORDS_BEFORE_STOP": str(rows // scenario.keeps_one_in),
        "RUNNEL__ADMIN_API_PORT": "0",
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pipeline.yaml").write_text(json.dumps(scenario.pipeline(topic)))
        options = {"cwd": folder, "env": os.environ | settings, "text": True}
        with Path(folder, "log").open("w") as log:
            worker = subprocess.Popen([*command, "run", "pipeline.yaml"], stderr=log, **options)
        interval_s = SLOWED_SCRAPE_INTERVAL_S if "valgrind" in command else SCRAPE_INTERVAL_S
        audience = Audience("", worker.pid, interval_s)
        while worker.poll() is None:
            if found := re.search(r"inspect at (\S+)\n", Path(log.name).read_text()):
                audience.url = found[1]
                audience.attend(worker)
            time.sleep(0.005)
        text = Path(log.name).read_text()
    if worker.returncode != 0 or f" {rows // scenario.keeps_one_in} rows out" not in text:
        sys.exit(f"{command[-1]} failed:\n{text}")
    return text, audience


def count_instructions(program: str, scenario: Scenario, topic: str) -> int:
    # Under Valgrind a batch takes longer to fill than it may wait, and would be cut short.
    valgrind = ["env", "RUNNEL__RECORD_BATCH_INTERVAL_MS=2000", "valgrind", "--tool=cachegrind"]
    options = ["--cache-sim=no", "--fair-sched=yes", "--cachegrind-out-file=/dev/null"]
    log, _ = run([*valgrind, *options, str(BUILD / program)], scenario, topic, COUNTED_ROWS)
    return int(re.findall(r"I +refs: +([\d,]+)", log)[0].replace(",", ""))


def measure(scenario: Scenario, counted_topic: str, topic: str) -> dict[str, list[float]]:
    figures: dict[str, list[float]] = {"unwatched": [], "watched": [], "serving_share": []}
    for _ in range(RUNS):
        figures["unwatched"].append(count_instructions("bench/unwatched", scenario, counted_topic))
        figures["watched"].append(count_instructions("bin/runnel", scenario, counted_topic))
        _, audience = run([str(BUILD / "bin/runnel")], scenario, topic, ROWS)
        figures["serving_share"].append(audience.serving_share())
    return figures


def millions(counts: list[float]) -> str:
    return f"{median(counts) / 1e6:,.1f} ({(max(counts) - min(counts)) / median(counts):.2%})"


def main() -> None:
    topics = fill_topic(COUNTED_ROWS), fill_topic(ROWS)
    results = {scenario.name: measure(scenario, *topics) for scenario in SCENARIOS}
    RESULTS.with_name("watching.json").write_text(json.dumps(results, indent=2) + "\n")

    line = "{:<21}{:>20}{:>20}{:>8}{:>16}".format
    print(f"Millions of instructions for {COUNTED_ROWS:,} messages; CPU for {ROWS:,}")
    print(f"Medians of {RUNS} runs; in brackets, their range over the median\n")
    print(line("scenario", "unwatched", "watched", "cost", "serving's CPU"))
    for name, figures in results.items():
        off, on = figures["unwatched"], figures["watched"]
        cost, share = median(on) / median(off) - 1, median(figures["serving_share"])
        print(line(name, millions(off), millions(on), f"{cost:.2%}", f"{share:.2%}"))


if __name__ == "__main__":
    main()
