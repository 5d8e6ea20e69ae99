"""Runs as a page of Markdown, with a section for each machine."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from bench.report import number, summary
from bench.results import Measurement, Result, Run
from bench.workloads import ABREAST, BEST_PEER, BY_HAND, JAX, LAYERS, SWEEP, WARM_COMPILE_SHARE, Target

RIVALS = {BEST_PEER: "the best peer", BY_HAND: "by hand", JAX: "JAX"}
# The figures that the page shows. Of any other contender it shows only the median.
SHOWN = {
    ABREAST: ("median_ms", "first_ms", "warm_first_ms", "warm_compilations", "launches", "temporary_bytes"),
    JAX: ("median_ms", "first_ms"),
}
INTRODUCTION = """# Results

`./dev bench --markdown` writes this page. [Benchmarks](benchmarks.md) has the workloads, the method and the command.

Times are in milliseconds. The best peer is the fastest form of any other framework that ran, and the speedup is its
time over Abreast's. Whatever misses its target is in bold."""


def _table(titles: Sequence[str], alignments: str, rows: Iterable[Sequence[str]]) -> str:
    rules = ["---:" if alignment == ">" else "---" for alignment in alignments]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (titles, rules, *rows))


def _marked(text: str, missed: bool) -> str:
    return f"**{text}**" if missed else text


def _time(measurement: Measurement | None) -> str:
    return number(measurement.milliseconds) if measurement else ""


def _ratio(speedup: float, target: Target) -> str:
    """In the target's own terms: a multiple of the rival's speed or, for "within", of its time."""
    return f"{number(speedup if target.speedup >= 1 else 1 / speedup)}x"


def _target(target: Target) -> str:
    rival = RIVALS[target.rival]
    speed = f"{target.speedup:g}x {rival}" if target.speedup >= 1 else f"within {1 / target.speedup:g}x of {rival}"
    return f"{speed}; {target.launches} launch" if target.launches else speed


def _verdict(result: Result) -> str:
    ours, target, speedup = result.best(ABREAST), result.target, result.speedup
    if not (ours and target and result.verdict):
        return _marked(result.verdict, result.verdict == "failed")
    facts = [_ratio(speedup, target)] if speedup else []
    if target.launches and ours.figures["launches"] > target.launches:
        facts.append(f"{ours.figures['launches']:.0f} launches")
    return _marked(f"{result.verdict}: {', '.join(facts)}", result.verdict == "missed")


def _speed_table(results: list[Result]) -> str:
    def cells(result: Result) -> list[str]:
        peer, speedup = result.best(BEST_PEER), result.speedup_over(BEST_PEER)
        return [
            f"`{result.workload}`",
            _time(result.best(ABREAST)),
            _time(peer),
            f"{peer.contender} {peer.form}" if peer else "",
            number(speedup) if speedup else "",
            _time(result.best(BY_HAND)),
            _target(result.target) if result.target else "",
            _verdict(result),
        ]

    titles = ["Workload", "Abreast", "Best peer", "Its form", "Speedup", "By hand", "Target", "Verdict"]
    return _table(titles, "<>><>><<", map(cells, results))


def _sweep_grid(results: list[Result]) -> str:
    cells: dict[tuple[int, int], dict[str, str]] = {}
    for result in results:
        _, op, shape = result.workload.split("/")
        order, batch = map(int, shape.split("x"))
        text = number(result.speedup) if result.speedup else result.verdict
        cells.setdefault((order, batch), {})[op] = _marked(text, result.verdict in ("missed", "failed"))
    ops = list(dict.fromkeys(op for row in cells.values() for op in row))
    rows = []
    for order, group in groupby(sorted(cells), key=lambda shape: shape[0]):
        shapes = list(group)
        speedups = [" / ".join(cells[shape].get(op) or "-" for shape in shapes) for op in ops]
        rows.append([str(order), " / ".join(f"{batch:,}" for _, batch in shapes), *speedups])
    return _table(["Order", "Batches", *(f"`{op}`" for op in ops)], "><" + "<" * len(ops), rows)


def _layer_grid(results: list[Result]) -> str:
    rows: dict[str, dict[str, str]] = {}
    for result in results:
        _, layer, shape = result.workload.split("/")
        ours, text = result.best(ABREAST), result.verdict
        if ours:
            floor = f"{ours.milliseconds / result.floor_ms:.1f}" if result.floor_ms else "-"
            text = f"{_time(ours)} / {number(result.speedup) if result.speedup else '-'} / {floor}"
        rows.setdefault(shape, {})[layer] = _marked(text, result.verdict in ("missed", "failed"))
    layers = list(dict.fromkeys(layer for row in rows.values() for layer in row))
    cells = [[*shape.split("x"), *(row.get(layer, "") for layer in layers)] for shape, row in rows.items()]
    return _table(["Width", "Batch", *(f"`{layer}`" for layer in layers)], ">>" + "<" * len(layers), cells)


def _compile_table(results: list[Result]) -> str:
    def cells(result: Result, ours: Measurement) -> list[str]:
        jax, misses = result.best(JAX), result.compile_misses or set()
        recompiled = ", compiled again" if ours.figures["warm_compilations"] else ""
        return [
            f"`{result.workload}`",
            _marked(f"{ours.compile_milliseconds:.0f}", "cold" in misses),
            _marked(f"{ours.warm_compile_milliseconds:.1f}{recompiled}", "warm" in misses),
            f"{jax.compile_milliseconds:.0f}" if jax else "",
            f"{ours.figures['launches']:.0f}",
            f"{ours.figures['temporary_bytes'] / 1e6:.1f}".removesuffix(".0"),
        ]

    rows = [cells(result, ours) for result in results if (ours := result.best(ABREAST))]
    return _table(["Workload", "Cold", "Warm", "JAX", "Launches", "Temporary MB"], "<>>>>>", rows)


def _section(run: Run) -> list[str]:
    sweep = [result for result in run.results if result.group == SWEEP]
    others = [result for result in run.results if result.group not in (SWEEP, LAYERS)]
    setting = "\n".join(f"- {name}: {value}" for name, value in run.setting.items() if name != "device")
    parts = [f"## {run.title}", setting, summary(run)]
    if others:
        parts += [_speed_table(others)]
    if failures := [(result, each) for result in run.results for each in result.failures]:
        lines = [f"{result.workload}, {each.contender} {each.form}: {each.failure}"[:200] for result, each in failures]
        parts += ["These cases failed or were wrong:", "\n".join(f"    {line}" for line in lines)]
    if layers := [result for result in run.results if result.group == LAYERS]:
        legend = "Abreast's time, its speedup over the target's rival, and its time over the floor."
        parts += [f"### {run.title}: recurrent layers", legend, _layer_grid(layers)]
    if sweep:
        legend = "The speedup for each batch size."
        if target := sweep[0].target:
            legend += f" The target is to be {_target(target)}."
        parts += [f"### {run.title}: matrix orders and batch sizes", legend, _sweep_grid(sweep)]
    if others:
        legend = (
            "With a cold disk cache, the target is the compile time of JAX's fastest form. With a warm one it is\n"
            f"{WARM_COMPILE_SHARE:.0%} of that, with no kernel compiled."
        )
        parts += [f"### {run.title}: compile time and memory", legend, _compile_table(others)]
    return parts


def trimmed(run: Run) -> Run:
    """The run without the forms, figures and digits that the page does not show."""

    def shown(measurement: Measurement) -> Measurement:
        names = () if measurement.failure else SHOWN.get(measurement.contender, ("median_ms",))
        return replace(measurement, figures={name: float(f"{measurement.figures[name]:.6g}") for name in names})

    def trim(result: Result) -> Result:
        kept = [*map(result.best, (ABREAST, *RIVALS)), *result.failures]
        return replace(result, measurements=[shown(each) for each in result.measurements if each in kept])

    return Run(run.setting, [trim(result) for result in run.results])


def markdown(runs: list[Run], chart: str | None) -> str:
    picture = [f"![Speedup over the best peer for each workload]({chart})"] if chart else []
    return "\n\n".join([INTRODUCTION, *picture, *(part for run in runs for part in _section(run))]) + "\n"
