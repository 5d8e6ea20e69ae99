"""Each workload's speedup over the best peer, as an SVG with a panel for each machine and a line for each bar."""

import math
import textwrap
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from statistics import geometric_mean

from bench.results import Run
from bench.workloads import BEST_PEER, LAYERS, SWEEP

# The background is transparent, so each colour has to stand out from both white and black.
INK, FASTER, SLOWER = "#76808b", "#3584e4", "#e0621a"
# In pixels.
NAMES_WIDTH, PANEL_WIDTH, TITLE_HEIGHT, ROW_HEIGHT = 180, 350, 56, 16

Rows = dict[str, list[float]]


def _rows(run: Run) -> Rows:
    """A row for each workload, but one for all the sizes of a swept op or layer."""
    rows: Rows = {}
    for result in run.results:
        name = result.workload.rpartition("/")[0] if result.group in (SWEEP, LAYERS) else result.workload
        speedups = rows.setdefault(name, [])
        if speedup := result.speedup_over(BEST_PEER):
            speedups.append(speedup)
    return rows


def _text(text: str, x: float, y: float, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _line(path: str, colour: str = INK, width: float = 1) -> str:
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'


def _bar(speedups: list[float], place: Callable[[float], int], y: int) -> str:
    if not speedups:
        return _text("no result", place(1) + 5, y)
    mean = geometric_mean(speedups)
    bar = _line(f"M{place(1)} {y}H{place(mean)}", FASTER if mean >= 1 else SLOWER, ROW_HEIGHT - 5)
    marks = _line("".join(f"M{place(each)} {y - 4}v8" for each in speedups)) if len(speedups) > 1 else ""
    label = f"{mean:.0f}" if mean >= 10 else f"{mean:.1f}" if mean >= 1 else f"{mean:.2f}"
    return bar + marks + _text(f"{label}x", place(max(1, *speedups)) + 5, y)


def _panel(run: Run, heights: dict[str, int], left: int, lowest: float, highest: float) -> Iterator[str]:
    def place(speedup: float) -> int:
        return left + round(PANEL_WIDTH * math.log(speedup / lowest, highest / lowest))

    hardware = run.setting["hardware"].partition(", driver")[0]
    for number, line in enumerate(textwrap.wrap(f"{run.title}: {hardware}", 44, max_lines=2), start=1):
        yield _text(line, left + PANEL_WIDTH / 2, number * ROW_HEIGHT, "middle")
    bottom = TITLE_HEIGHT + len(heights) * ROW_HEIGHT
    for power in range(math.ceil(math.log10(lowest)), math.floor(math.log10(highest)) + 1):
        x = place(10**power)
        rule = _line(f"M{x} {TITLE_HEIGHT - ROW_HEIGHT // 2}V{bottom - ROW_HEIGHT // 2}", width=0.25 if power else 1)
        yield rule + _text(f"{10**power:g}x", x, bottom, "middle")
    for name, speedups in _rows(run).items():
        yield _bar(speedups, place, heights[name])


def draw(runs: list[Run], path: Path) -> None:
    panels = [_rows(run) for run in runs]
    # Sorting is stable, so a workload that one machine alone ran still stands with its group.
    names = list(dict.fromkeys(name for rows in panels for name in rows))
    groups = [name.partition("/")[0] for name in names]
    names.sort(key=lambda name: groups.index(name.partition("/")[0]))
    heights = {name: TITLE_HEIGHT + number * ROW_HEIGHT for number, name in enumerate(names)}
    speedups = [1.0, *(speedup for rows in panels for row in rows.values() for speedup in row)]

    lines = [_text(name, NAMES_WIDTH - 5, y, "end") for name, y in heights.items()]
    for number, run in enumerate(runs):
        lines += _panel(run, heights, NAMES_WIDTH + number * PANEL_WIDTH, min(speedups) / 1.5, max(speedups) * 3)
    captions = ["Speed of the plain loop in Abreast, over that of the best form of any peer."]
    if SWEEP in groups:
        captions.append("A sweep has a mark for each size, and a bar for their geometric mean.")
    width, y = NAMES_WIDTH + len(runs) * PANEL_WIDTH, TITLE_HEIGHT + (len(names) + 2) * ROW_HEIGHT
    lines += [_text(caption, width / 2, y + number * ROW_HEIGHT, "middle") for number, caption in enumerate(captions)]
    size = f'width="{width}" viewBox="0 0 {width} {y + len(captions) * ROW_HEIGHT}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="{INK}">'
    path.write_text("\n".join([opening, *lines, "</svg>\n"]), encoding="utf-8")
