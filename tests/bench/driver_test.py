"""The benchmark's driver, against a contender whose forms misbehave. Run with `serve`, this file is that contender."""

import os
import sys
import tempfile
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from bench import chart, page, report
from bench.contenders.worker import Framework, serve
from bench.references import Expected
from bench.results import Measurement, Result, Run, by_machine
from bench.runner import Runner
from bench.workers import Contender, Worker, worker_environment
from bench.workloads import Scale, Target, within, workloads


class Unreliable(Framework):
    version = "1"

    def forms(self, job):
        return {
            "right": lambda x: lambda: x + 1,
            "noisy": lambda x: lambda: print("error noise", flush=True) or x + 1,
            "wrong": lambda x: lambda: x + 1.01,
            "raises": lambda x: 1 / 0,
            "crashes": lambda x: os._exit(7),
            "hangs": lambda x: time.sleep(600),
        }

    def upload(self, values):
        return values


def run_one_workload(*commands):
    chosen = [each for each in workloads(Scale("cpu", quick=True)) if each.name == "call_overhead"]
    with tempfile.TemporaryDirectory() as folder:
        environment = worker_environment("cpu", Path(folder))
        workers = [Worker(Contender(name, command), Path(folder), environment, 5) for name, command in commands]
        try:
            (result,) = Runner(workers, Path(folder), "cpu", jobs=2, budget=0.001, loops=True).run(chosen)
        finally:
            for worker in workers:
                worker.stop()
    return result


def timed(contender, milliseconds, failure=None, **figures):
    usual = {"first_ms": 50, "launches": 1, "temporary_bytes": 0, "warm_first_ms": 5, "warm_compilations": 0}
    return Measurement(contender, "form", failure, {"median_ms": milliseconds, **usual, **figures})


def against_jax(workload, target, ours, theirs):
    return Result(workload, [], {}, target, [timed("abreast", ours), timed("jax", theirs)])


def run_of(*results, **setting):
    return Run({"device": "cpu", "hardware": "abacus", "sizes": "full", **setting}, list(results))


class DriverTest(unittest.TestCase):
    def test_a_failure_costs_only_its_own_case(self):
        result = run_one_workload(("jax", [sys.executable, __file__, "serve"]), ("torch", ["./absent"]))
        failures = {each.form: each.failure for each in result.measurements}
        self.assertIsNone(failures["right"])
        self.assertIsNone(failures["noisy"])
        self.assertIn("wrong result", failures["wrong"])
        self.assertIn("ZeroDivisionError", failures["raises"])
        self.assertIn("ended with status 7", failures["crashes"])
        self.assertIn("no answer in 5 s", failures["hangs"])
        self.assertIn("did not start", failures["all"])
        self.assertIn(result.best("peer").form, ("right", "noisy"))

    def test_the_error_is_that_of_the_worst_item(self):
        expected = Expected([np.array([1e6, 1.0, 1.0])])
        self.assertEqual(expected.error(np.array([1e6, 1.0, 1.5]), 3), 0.5)
        self.assertEqual(expected.error(np.array([1e6, 1.0, np.nan]), 3), np.inf)
        self.assertEqual(expected.error(np.array([1e6, 1.0]), 3), np.inf)

    def test_verdicts(self):
        rivals = [timed("hand", 1), timed("jax", 6), timed("torch", 4), timed("torch", 0.1, failure="wrong")]
        for ours, target, verdict in (
            (timed("abreast", 2), Target(2), "met"),
            (timed("abreast", 2), Target(3), "missed"),
            (timed("abreast", 2), Target(3, "jax"), "met"),
            (timed("abreast", 1.1), within(1.15), "met"),
            (timed("abreast", 1.2), within(1.15), "missed"),
            (timed("abreast", 1, launches=2), within(1.15, launches=1), "missed"),
            (timed("abreast", 1, failure="wrong"), Target(1), "failed"),
            (timed("abreast", 1), None, ""),
        ):
            with self.subTest(ours=ours, target=target):
                self.assertEqual(Result("name", [], {}, target, [ours, *rivals]).verdict, verdict)

    def test_compile_targets(self):
        jax = timed("jax", 1, first_ms=101)
        for figures, misses in (
            ({"first_ms": 101, "warm_first_ms": 21}, set()),
            ({"first_ms": 102}, {"cold"}),
            ({"warm_first_ms": 22}, {"warm"}),
            ({"warm_compilations": 1}, {"warm"}),
        ):
            with self.subTest(figures):
                self.assertEqual(
                    Result("name", [], {}, None, [timed("abreast", 1, **figures), jax]).compile_misses, misses
                )

    def test_a_failed_loop_misses_the_target_for_the_mean(self):
        results = [against_jax("applied/a", Target(1), 1, 4), against_jax("applied/b", Target(1), 1, 9)]
        self.assertIn("is 6.00, and its target of 5 is met", report.summary(run_of(*results)))
        results.append(Result("applied/c", [], {}, Target(1), [timed("abreast", 1, failure="wrong")]))
        self.assertIn("its target of 5 is missed", report.summary(run_of(*results)))

    def test_a_saved_run_prints_as_markdown(self):
        run = run_of(
            against_jax("sum", Target(2), 2, 6),
            against_jax("product", within(1.1, "peer"), 3, 2),
            against_jax("sweep/solve/3x1000", within(1.1, "peer"), 2, 1),
            against_jax("sweep/solve/3x1", within(1.1, "peer"), 1, 4),
        )
        with tempfile.TemporaryDirectory() as folder:
            run.save(Path(folder) / "run.json")
            loaded = Run.load(Path(folder) / "run.json")
        self.assertEqual(loaded, run)
        text = page.markdown([loaded], None)
        self.assertIn("| `sum` | 2.00 | 6.00 | jax form | 3.00 |  | 2x the best peer | met: 3.00x |", text)
        self.assertIn("| 0.667 |  | within 1.1x of the best peer | **missed: 1.50x** |", text)
        self.assertIn("| 3 | 1 / 1,000 | 4.00 / **0.500** |", text)
        self.assertIn("| `sum` | **48** | 3.0 | 44 | 1 | 0 |", text)

    def test_a_trimmed_run_gives_the_same_page(self):
        rivals = [timed("jax", 6), timed("jax", 7), timed("torch", 4), timed("torch", 0.1, failure="wrong")]
        run = run_of(Result("sum", [], {}, Target(3, "jax"), [timed("abreast", 2), timed("hand", 1), *rivals]))
        trimmed = page.trimmed(run)
        self.assertEqual(len(trimmed.results[0].measurements), 5)
        self.assertEqual(page.markdown([trimmed], None), page.markdown([run], None))

    def test_runs_on_one_machine_are_joined(self):
        a, b, b_again = (against_jax(name, None, ours, 1) for name, ours in (("a", 1), ("b", 2), ("b", 3)))
        elsewhere = run_of(a, hardware="loom")
        joined = by_machine([run_of(a, b, jax="1"), elsewhere, run_of(b_again, jax="2")])
        self.assertEqual(joined, [run_of(a, b_again, jax="1 or 2"), elsewhere])

    def test_the_chart_shows_wins_and_losses(self):
        runs = [run_of(against_jax("sum", None, 1, 40)), run_of(against_jax("sum", None, 2, 1), device="cuda")]
        with tempfile.TemporaryDirectory() as folder:
            chart.draw(runs, Path(folder) / "chart.svg")
            picture = ElementTree.parse(Path(folder) / "chart.svg")
        self.assertLessEqual({"sum", "40x", "0.50x", "CPU: abacus", "GPU: abacus"}, set(picture.getroot().itertext()))


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve(lambda device: Unreliable())
    else:
        unittest.main()
