"""The scenarios under full load: a checked run of each engine, and then the measured ones."""

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any

from config import BROKERS, BUILD, SYSTEMS
from data import NARROW_COLUMNS, Row, filled_topic
from engines import ENGINES, Job
from process import Figures, Process
from scenarios import Scenario
from sinks import JsonFiles, KafkaTopic, PostgresTable, Sink, psql

CHECKED_ROWS = 20_000
LONGEST_GAP = 1000  # a run may stop at the last row that it keeps, short of those that it drops

scratch = tempfile.TemporaryDirectory()


def finish(process: Process, rows: int, rows_out: int) -> Figures:
    """Refuses a run whose own counts are wrong."""
    cost = process.finish()
    _, counts = process.wait_for(r"(\d+) rows in, (\d+) rows out")
    gap = 0 if rows_out == rows else LONGEST_GAP
    if int(counts[2]) != rows_out or not rows - gap <= int(counts[1]) <= rows:
        raise process.fail(f"reported {counts[0]}, not {rows} and {rows_out}")
    return {"rows": rows} | cost | process.steady_rates(rows)


def check_count(sink: Sink, expected: int, system: str) -> None:
    if (count := sink.count()) not in (None, expected):
        raise SystemExit(f"{system} stored {count} rows, not {expected}")


def like(expected: Any, value: Any) -> Any:
    """A sink's value, in the type that the model has it in."""
    if value is None or expected is None:
        return value
    if isinstance(expected, datetime):
        return datetime.fromisoformat(value).replace(tzinfo=UTC)
    return Decimal(str(value)) if isinstance(expected, Decimal) else type(expected)(value)


def compare(expected: list[Row], found: list[Row], system: str) -> None:
    if len(found) != len(expected):
        raise SystemExit(f"{system} wrote {len(found)} rows, not {len(expected)}")
    by_id = partial(sorted, key=lambda row: int(row["id"]))
    for wanted, row in zip(by_id(expected), by_id(found), strict=True):
        read = {name: like(wanted.get(name), value) for name, value in row.items()}
        read.pop("_gs_op", None)
        if read != wanted:
            raise SystemExit(f"{system} wrote\n  {read}\nin place of\n  {wanted}")


def check_output(scenario: Scenario, system: str) -> None:
    """Compares every value of a short run with the model. Rows to discard go to files instead."""
    rows = min(scenario.rows, CHECKED_ROWS)
    kind, rows_out = scenario.other_sinks.get(system, scenario.sink), scenario.rows_out(rows)
    with (JsonFiles if kind is Sink else kind)() as sink:
        job = Job(filled_topic(scenario.dataset, rows), scenario.query, sink, rows_out)
        with ENGINES[system](job) as engine:
            engine.finish()
        compare(scenario.expected_rows(rows), sink.read(), f"{system} in {scenario.name}")


def run_engine(scenario: Scenario, system: str) -> Figures:
    topic = filled_topic(scenario.dataset, scenario.rows)
    with scenario.other_sinks.get(system, scenario.sink)() as sink:
        job = Job(topic, scenario.query, sink, scenario.rows_out(topic.rows))
        with ENGINES[system](job) as engine:
            figures = finish(engine, topic.rows, job.rows_out)
        check_count(sink, scenario.rows_stored(topic.rows), system)
    return figures


def run_floor(work: str, scenario: Scenario, *output: str) -> Figures:
    topic = filled_topic(scenario.dataset, scenario.rows)
    command = [BUILD / "bench/floor", work, BROKERS, topic.name, str(topic.rows), *output]
    with Process(command) as floor:
        return finish(floor, topic.rows, topic.rows)


def run_relay(scenario: Scenario) -> Figures:
    with KafkaTopic() as sink:
        figures = run_floor("relay", scenario, sink.name)
        check_count(sink, scenario.rows, "the floor")
    return figures


@cache
def binary_copy(scenario: Scenario) -> Path:
    """The scenario's result in COPY's binary format, as Postgres itself writes it."""
    names = list(NARROW_COLUMNS)[1:]
    results = map(scenario.query.model, scenario.dataset.pool(scenario.rows))
    tails = ["\t".join(str(row[name]) for name in names) for row in results]
    text = "".join(f"{i}\t{tails[i % len(tails)]}\n" for i in range(scenario.rows))
    path = Path(scratch.name, scenario.name)
    with PostgresTable() as table:
        psql(f"COPY {table.name} FROM STDIN", input=text)
        psql(rf"\copy {table.name} TO '{path}' (FORMAT binary)")
    return path


def run_copy(scenario: Scenario) -> Figures:
    path = binary_copy(scenario)
    with PostgresTable() as table:
        with Process(
            ["psql", "-Xc", rf"\copy {table.name} FROM '{path}' (FORMAT binary)"]
        ) as floor:
            cost = floor.finish()
        check_count(table, scenario.rows, "the floor")
    return {"rows": scenario.rows} | cost


FLOORS = {
    "fetch": partial(run_floor, "fetch"),
    "consume": partial(run_floor, "consume"),
    "relay": run_relay,
    "copy": run_copy,
}


def prepare(scenario: Scenario) -> dict[str, Callable[[], Figures]]:
    """Checks each engine's output, and returns what makes one measured run of each system."""
    runs = {}
    if scenario.floor and "floor" in SYSTEMS:
        runs["floor"] = partial(FLOORS[scenario.floor], scenario)
    for system in scenario.engines:
        if system in SYSTEMS:
            check_output(scenario, system)
            runs[system] = partial(run_engine, scenario, system)
    return runs
