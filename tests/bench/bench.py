"""Measures each system in each scenario, prints a table and writes results.json.

docs/development.md describes the method and the BENCH_ variables.
"""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from produce import create_topic, register
from scenarios import FIELDS, SCENARIOS, Scenario, avro_payloads, record_schema

ROWS = int(os.environ.get("BENCH_ROWS", 5_000_000))
RUNS = int(os.environ.get("BENCH_RUNS", 5))
BUILD = Path(os.environ.get("BENCH_BUILD", "build")).resolve()
RESULTS = Path(os.environ.get("BENCH_RESULTS", BUILD / "bench/results.json"))
BROKERS = os.environ["RUNNEL__KAFKA_SOURCE__BROKERS"]

Run = dict[str, float]  # rows, wall_s, cpu_s and peak_rss_mb
Result = dict[str, Any]  # scenario, system, the medians of its runs, and the runs


def fill_topic(rows: int) -> str:
    topic = f"bench-{uuid.uuid4().hex}"
    create_topic(BROKERS, topic, partitions=1, settings={})
    payloads = avro_payloads(register(f"{topic}-value", record_schema(FIELDS)))
    sized = b"".join(struct.pack("=I", len(payload)) + payload for payload in payloads)
    subprocess.run([BUILD / "bench/fill", BROKERS, topic, str(rows)], input=sized, check=True)
    return topic


def measure(command: list[Any], rows: int, keeps_one_in: int = 1, **options: Any) -> Run:
    """Runs a command that logs its row counts, and refuses a run whose counts are wrong."""
    done = subprocess.run(
        [BUILD / "bench/measure", *command], capture_output=True, text=True, **options
    )
    counts = re.search(r"(\d+) rows in, (\d+) rows out", done.stderr)
    if done.returncode != 0 or not counts:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    rows_in, rows_out = map(int, counts.groups())
    # A run may stop at the last row that it keeps, short of the rows that it would drop.
    if rows_out != rows // keeps_one_in or not rows - keeps_one_in < rows_in <= rows:
        sys.exit(f"{command[0]} reported {counts[0]} for {rows} messages")
    return {"rows": rows_in} | json.loads(done.stdout.splitlines()[-1])


def run_floor(_: Scenario, topic: str) -> Run:
    return measure([BUILD / "bench/floor", BROKERS, topic, str(ROWS)], ROWS)


def run_pipeline(
    pipeline: dict[str, Any], rows: int, keeps_one_in: int = 1, **more_settings: str
) -> Run:
    identity = f"bench-{uuid.uuid4().hex}"
    settings = {
        "RUNNEL__APPLICATION_ID": identity,
        "RUNNEL__KAFKA_SOURCE__CONSUMER_GROUP_ID": identity,
        "RUNNEL__NUM_RECORDS_BEFORE_STOP": str(rows // keeps_one_in),
    } | more_settings
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pipeline.yaml").write_text(json.dumps(pipeline))
        # A worker that loses a row would wait for it for ever.
        command = ["timeout", "--foreground", "600", BUILD / "bin/runnel", "run", "pipeline.yaml"]
        return measure(command, rows, keeps_one_in, cwd=folder, env=os.environ | settings)


def run_runnel(scenario: Scenario, topic: str) -> Run:
    return run_pipeline(scenario.pipeline(topic), ROWS, scenario.keeps_one_in)


SYSTEMS: dict[str, Callable[[Scenario, str], Run]] = {"floor": run_floor, "runnel": run_runnel}


def run_scenario(scenario: Scenario, topic: str) -> list[Result]:
    # The systems take turns, so that a slow spell of the machine falls on all of them.
    rounds = [
        {system: run(scenario, topic) for system, run in SYSTEMS.items()} for _ in range(1 + RUNS)
    ]
    results = []
    for system in SYSTEMS:
        runs = [each[system] for each in rounds[1:]]  # the first round warms up
        medians = {key: median(run[key] for run in runs) for key in runs[0]}
        results.append({"scenario": scenario.name, "system": system, **medians, "runs": runs})
    return results


def rates(result: Result, per: str) -> list[float]:
    return [run["rows"] / run[per] for run in result["runs"]]


def with_spread(values: list[float]) -> str:
    return f"{median(values):,.0f} ({(max(values) - min(values)) / median(values):.0%})"


def print_table(results: list[Result]) -> None:
    floors = {r["scenario"]: median(rates(r, "cpu_s")) for r in results if r["system"] == "floor"}
    line = "{:<21}{:<8}{:>18}{:>10}{:>18}{:>8}{:>8}{:>9}".format
    print(f"{ROWS:,} messages; medians of {RUNS} runs; in brackets, their range over the median\n")
    print(
        line("scenario", "system", "rows/CPU-s", "of floor", "rows/s", "CPU s", "wall s", "peak MB")
    )
    for result in results:
        per_cpu = rates(result, "cpu_s")
        print(
            line(
                result["scenario"],
                result["system"],
                with_spread(per_cpu),
                f"{median(per_cpu) / floors[result['scenario']]:.0%}",
                with_spread(rates(result, "wall_s")),
                f"{result['cpu_s']:.2f}",
                f"{result['wall_s']:.2f}",
                f"{result['peak_rss_mb']:.0f}",
            )
        )


def main() -> None:
    if RUNS < 1 or ROWS < 1 or any(ROWS % scenario.keeps_one_in for scenario in SCENARIOS):
        sys.exit("BENCH_RUNS must be at least 1, and BENCH_ROWS a positive multiple of 10")
    topic = fill_topic(ROWS)
    results = [result for scenario in SCENARIOS for result in run_scenario(scenario, topic)]
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    print_table(results)


if __name__ == "__main__":
    main()
