from contextlib import nullcontext

import numpy as np
import pytest

import abreast as ab
from bench.cliffs.families import FAMILIES
from bench.cliffs.report import report
from bench.cliffs.sweeps import CHOSEN, Point, Sweep, run
from bench.cliffs.variants import VARIANTS


def test_the_report_names_regrets_and_cliffs():
    plain, summed = Sweep("rows", "plain", "length"), Sweep("rows", "summed", "length")
    sweeps = [
        [Point(plain, 10, 10, {CHOSEN: 1, "warp": 2}), Point(plain, 20, 20, {CHOSEN: 8, "warp": 2})],
        [Point(summed, 10, 10, {CHOSEN: 3})],
    ]
    lines = list(report(sweeps))
    assert lines[0] == "Regret over 2 points: geometric mean 2.00, worst 4.0"
    assert lines[1].endswith("best is warp")
    assert lines[2].startswith("Of 2 pairs of neighbours, 2 grow")
    assert [line.split()[0] for line in lines[3:]] == ["4.0", "3.0"]


def test_a_sweep_times_every_rival_at_every_size():
    points = run(Sweep("polynomial", "f32", "degree"), "cpu", 10, ["schedules"], nullcontext())
    assert [point.value for point in points] == [3, 30, 300, 3000]
    assert set(points[0].seconds) == {CHOSEN, "thread", "warp", "device"}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", FAMILIES)
def test_every_program_has_finite_results(name, variant):
    family, change = FAMILIES[name], VARIANTS[variant]
    arrays = change.data(family.data(**{size: max(sizes.least, 2) for size, sizes in family.sizes.items()}))
    inputs = [ab.tensor(f"x{k}", a.dtype, [None] * a.ndim) for k, a in enumerate(arrays)]
    f = ab.function(inputs, change.program(family.program)(*inputs), device="interpreter")
    assert np.isfinite(np.asarray(f(*arrays))).all()
