"""A bar chart of the steady rows per CPU-second, as SVG."""

from statistics import median

from report import LOADED, NAMES, Result

COLOURS = {"floor": "#b0b7c0", "runnel": "#1f6feb", "flink": "#d9822b"}
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 760, 210, 110, 44, 16, 12


def rates(result: Result) -> list[float]:
    return [run["steady_rows_per_cpu_s"] for run in result["runs"]]


def draw(results: list[Result]) -> str:
    # A floor without a steady rate is psql, whose CPU time says nothing of the work.
    shown = [r for r in results if r["scenario"] in LOADED and "steady_rows_per_cpu_s" in r]
    scale = (WIDTH - LEFT - RIGHT) / max((max(rates(r)) for r in shown), default=1)
    parts, y, scenario = [], TOP - GAP, None
    for result in shown:
        if result["scenario"] != scenario:
            y, scenario = y + GAP, result["scenario"]
            parts.append(f'<text x="{LEFT - 10}" y="{y + 12}" text-anchor="end">{scenario}</text>')
        runs, system = rates(result), result["system"]
        low, middle, high = (round(pick(runs) * scale) for pick in (min, median, max))
        parts += [
            f'<rect x="{LEFT}" y="{y}" width="{middle}" height="14" fill="{COLOURS[system]}"/>',
            f'<path d="M{LEFT + low} {y + 7}H{LEFT + high}" stroke="#1f2328"/>',
            f'<text x="{LEFT + high + 6}" y="{y + 11}">'
            f"{NAMES[system]} {median(runs) / 1000:,.0f}</text>",
        ]
        y += BAR
    title = "Thousands of rows per CPU-second, in steady state; lines span the runs"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + GAP}"'
            ' font-family="sans-serif" font-size="12" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="16" y="24" font-size="14" font-weight="bold">{title}</text>',
            *parts,
            "</svg>\n",
        ]
    )
