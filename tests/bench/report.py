"""The results as Markdown tables, in the form that docs/performance.md has them."""

from collections.abc import Callable
from statistics import median
from typing import Any

from process import Figures
from scenarios import SCENARIOS

Result = dict[str, Any]  # scenario, system, the medians of its runs, and the runs
Column = tuple[Callable[[Figures], float], str]  # a run's figure, and its format

NAMES = {"floor": "floor", "runnel": "Runnel", "flink": "Flink"}
LOADED = [scenario.name for scenario in SCENARIOS]

MEMORY: dict[str, Column] = {"Peak MB": (lambda run: run["peak_rss_mb"], ",.0f")}
UNDER_LOAD: dict[str, Column] = {
    "Steady, per CPU-s": (lambda run: run["steady_rows_per_cpu_s"] / 1000, ",.0f"),
    "Steady, per s": (lambda run: run["steady_rows_per_s"] / 1000, ",.0f"),
    "Whole run, per CPU-s": (lambda run: run["rows"] / run["cpu_s"] / 1000, ",.0f"),
    "Whole run, per s": (lambda run: run["rows"] / run["wall_s"] / 1000, ",.0f"),
}
AT_REST: dict[str, Column] = {
    "Of a core": (lambda run: run["cpu_s"] / run["wall_s"], ".2%"),
    "p50, ms": (lambda run: run["p50_ms"], ".0f"),
    "p99, ms": (lambda run: run["p99_ms"], ".0f"),
}
TIMED: dict[str, Column] = {"Seconds": (lambda run: run["wall_s"], ".3f")}


def cell(result: Result, column: Column) -> str:
    figure, form = column
    try:
        values = [figure(run) for run in result["runs"]]
    except KeyError:  # it does not apply
        return ""
    return f"{median(values):{form}} ({(max(values) - min(values)) / (median(values) or 1):.0%})"


def table(results: list[Result], columns: dict[str, Column]) -> str:
    lines = [["Scenario", "System", *columns], ["---"] * 2 + ["---:"] * len(columns)]
    named = None
    for result in results:
        label = f"`{result['scenario']}`" if result["scenario"] != named else ""
        named = result["scenario"]
        lines.append([label, NAMES[result["system"]], *(cell(result, c) for c in columns.values())])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if results else ""


def tables(results: list[Result]) -> str:
    loaded = [result for result in results if result["scenario"] in LOADED]
    resting = [result for result in results if result["scenario"] in ("trickle", "idle")]
    others = [result for result in results if result not in loaded + resting]
    return "\n".join(
        [
            "Medians, and in brackets the runs' range over that. Rates are thousands of rows.\n",
            table(loaded, UNDER_LOAD | MEMORY),
            table(resting, AT_REST | MEMORY),
            table(others, TIMED | MEMORY),
        ]
    )
