"""The results as Markdown tables, in the form that docs/performance.md has them."""

from statistics import median
from typing import Any

from scenarios import SCENARIOS

Result = dict[str, Any]  # scenario, system, the medians of its runs, and the runs

NAMES = {"floor": "floor", "runnel": "Runnel", "flink": "Flink"}
LOADED = [scenario.name for scenario in SCENARIOS]


def rates(result: Result, per: str, steady: bool = True) -> list[float]:
    """Each run's rows per `cpu_s` or `wall_s`. Of the whole process, if it has no steady rate."""
    key = {"cpu_s": "steady_rows_per_cpu_s", "wall_s": "steady_rows_per_s"}[per]
    if steady and key in result:
        return [run[key] for run in result["runs"]]
    return [run["rows"] / run[per] for run in result["runs"]]


def with_spread(values: list[float], form: str) -> str:
    middle = median(values)
    return f"{middle:{form}} ({(max(values) - min(values)) / (middle or 1):.0%})"


def thousands(values: list[float]) -> str:
    return with_spread([value / 1000 for value in values], ",.0f")


def table(headings: list[str], lines: list[list[str]]) -> str:
    rule = ["---"] * 2 + ["---:"] * (len(headings) - 2)
    return (
        "".join(f"| {' | '.join(line)} |\n" for line in [headings, rule, *lines]) if lines else ""
    )


def labels(results: list[Result]) -> list[list[str]]:
    """A scenario is named on its first line only."""
    before = [None] + [result["scenario"] for result in results]
    return [
        [f"`{result['scenario']}`" if result["scenario"] != last else "", NAMES[result["system"]]]
        for result, last in zip(results, before, strict=False)
    ]


def loaded_table(results: list[Result]) -> str:
    headings = ["Scenario", "System", "Steady, per CPU-s", "Steady, per s"]
    headings += ["Whole run, per CPU-s", "Whole run, per s", "Peak MB"]
    lines = [
        label
        + [
            thousands(rates(r, per)) if "steady_rows_per_s" in r else ""
            for per in ("cpu_s", "wall_s")
        ]
        + [thousands(rates(r, per, steady=False)) for per in ("cpu_s", "wall_s")]
        + [f"{r['peak_rss_mb']:,.0f}"]
        for label, r in zip(labels(results), results, strict=True)
    ]
    return table(headings, lines)


def other_table(results: list[Result]) -> str:
    def each(result: Result, key: str) -> list[float]:
        return [run[key] for run in result["runs"]]

    headings = ["Scenario", "System", "Wall s", "Of a core", "p50 ms", "p99 ms", "Peak MB"]
    lines = [
        [
            *label,
            with_spread(each(r, "wall_s"), ".3f"),
            with_spread([run["cpu_s"] / run["wall_s"] for run in r["runs"]], ".2%"),
            *(with_spread(each(r, key), ".0f") if key in r else "" for key in ("p50_ms", "p99_ms")),
            f"{r['peak_rss_mb']:,.0f}",
        ]
        for label, r in zip(labels(results), results, strict=True)
    ]
    return table(headings, lines)


def tables(results: list[Result]) -> str:
    loaded = [result for result in results if result["scenario"] in LOADED]
    others = [result for result in results if result["scenario"] not in LOADED]
    caption = (
        "Medians, and in brackets the runs' range over the median. Rates are thousands of rows."
    )
    return "\n".join([caption + "\n", loaded_table(loaded), other_table(others)])
