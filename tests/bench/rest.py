"""The scenarios with little or nothing to do: start-up, a trickle of rows, and none."""

import bisect
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from statistics import quantiles

from config import SECONDS
from data import VARIED, Topic, empty_topic, filled_topic, to_json
from engines import ENGINES, Job
from process import PATIENCE_S, Figures, Process
from scenarios import CLEAN_UP
from sinks import PostgresTable, Stdout
from throughput import check_count

FEW_ROWS = 10
ROWS_PER_S = 1000
PRODUCER_LINGER_MS = 5  # the default of librdkafka and of Kafka's own client
POLL_S = 0.002


def time_to_first_row(system: str, source: Topic | Path) -> Figures:
    with ENGINES[system](Job(source, CLEAN_UP, Stdout())) as engine:
        printed_at, _ = engine.wait_for(r"user_\d")
        cost = engine.finish() if isinstance(source, Path) else engine.cost_so_far()
    return cost | {"rows": 1, "wall_s": printed_at - engine.started_at}


def start_from_file(system: str) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.json")
        path.write_text("".join(to_json(row) + "\n" for row in VARIED.pool(FEW_ROWS)))
        return time_to_first_row(system, path)


def start_from_kafka(system: str) -> Figures:
    return time_to_first_row(system, filled_topic(VARIED, FEW_ROWS))


class Watcher:
    """Notes when another Postgres session first sees each id. They are committed in order."""

    def __init__(self, table: str) -> None:
        self.output = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115, closed by close()
        self.psql = subprocess.Popen(
            ["psql", "-XqAt"], stdin=subprocess.PIPE, stdout=self.output, text=True
        )
        query = f"SELECT coalesce(max(id), -1), extract(epoch FROM clock_timestamp()) FROM {table}"
        self.psql.stdin.write(f"{query} \\watch {POLL_S}\n")
        self.psql.stdin.flush()

    def sightings(self) -> list[tuple[int, float]]:
        whole_lines = Path(self.output.name).read_text().split("\n")[:-1]
        pairs = (line.split("|") for line in whole_lines if "|" in line)
        return [(int(last), float(at)) for last, at in pairs]

    def wait_for(self, row: int) -> list[tuple[int, float]]:
        deadline = time.monotonic() + PATIENCE_S
        while not (seen := self.sightings()) or seen[-1][0] < row:
            if time.monotonic() > deadline or self.psql.poll() is not None:
                raise SystemExit(f"row {row} never reached Postgres")
            time.sleep(0.1)
        return seen

    def close(self) -> None:
        self.psql.kill()
        self.psql.wait()
        self.output.close()


@contextmanager
def window(engine: Process, figures: Figures) -> Iterator[None]:
    """Adds to `figures` what the engine used meanwhile."""
    engine.forget_peak()
    before = engine.cost_so_far()
    yield
    after = engine.cost_so_far()
    figures |= after | {key: after[key] - before[key] for key in ("wall_s", "cpu_s")}


def send_at_pace(producer: "subprocess.Popen[bytes]", messages: Iterator[bytes]) -> list[float]:
    """Returns when each was handed to the producer."""
    began, sent_at = time.time(), []
    for message in messages:
        time.sleep(max(began + len(sent_at) / ROWS_PER_S - time.time(), 0))
        sent_at.append(time.time())
        os.write(producer.stdin.fileno(), message)
    return sent_at


def trickle_then_idle(system: str) -> dict[str, Figures]:
    """One life of a pipeline into Postgres. Half as many rows come first, to warm it up."""
    rows = int(SECONDS * ROWS_PER_S)
    first = 1 + rows // 2
    topic = empty_topic(VARIED, first + rows)
    messages = iter(list(VARIED.messages(topic.name, topic.rows)))
    trickle: Figures = {"rows": rows}
    idle: Figures = {"rows": 0}

    with PostgresTable() as table, ENGINES[system](Job(topic, CLEAN_UP, table)) as engine:
        with (
            topic.open_producer(PRODUCER_LINGER_MS) as producer,
            closing(Watcher(table.name)) as watcher,
        ):
            send_at_pace(producer, islice(messages, 1))
            watcher.wait_for(0)
            send_at_pace(producer, islice(messages, first - 1))
            with window(engine, trickle):
                sent_at = send_at_pace(producer, messages)
            seen = watcher.wait_for(topic.rows - 1)
        check_count(table, topic.rows, system)

        time.sleep(SECONDS / 2)  # for the last checkpoint that has rows
        with window(engine, idle):
            time.sleep(SECONDS)

    delays = [seen[bisect.bisect(seen, (row,))][1] - at for row, at in enumerate(sent_at, first)]
    percentiles = quantiles(delays, n=100)
    trickle |= {"p50_ms": percentiles[49] * 1e3, "p99_ms": percentiles[98] * 1e3}
    return {"trickle": trickle, "idle": idle}
