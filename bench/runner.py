"""Runs workloads in rounds. In a round all workers first load, compile and are checked, side by side if `jobs` allows;
then, with everything else idle, each case is timed in turn."""

import itertools
import queue
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.inputs import Streams
from bench.protocol import Job
from bench.references import Expected
from bench.results import Measurement, Result
from bench.workers import Worker, WorkerError
from bench.workloads import Workload

# Every form of every contender holds its own copy of a round's inputs on the device.
ROUND_BYTES = 3 << 30
ROUND_WORKLOADS = 24


@dataclass
class Entry:
    """A workload in the present round."""

    workload: Workload
    job: Job
    expected: Expected | None = None


@dataclass
class Case:
    """One form of one workload, held by one worker."""

    key: str
    entry: Entry
    worker: Worker
    measurement: Measurement


def _figures(answer: list[str]) -> dict[str, float]:
    return {name: float(value) for name, value in (word.split("=") for word in answer)}


class Runner:
    def __init__(self, workers: list[Worker], folder: Path, device: str, jobs: int, budget: float, loops: bool) -> None:
        self._workers, self._streams = workers, Streams(folder)
        self._device, self._overlapped, self._budget, self._loops = device, jobs > 1, budget, loops
        self._case_numbers = itertools.count()

    def run(self, workloads: list[Workload]) -> Iterator[Result]:
        for members in self._rounds(workloads):
            entries = [Entry(workload, self._job(workload)) for workload in members]
            cases = self._prepare_all(entries)
            for entry in entries:
                own = [case for case in cases if case.entry is entry]
                for case in own:
                    self._finish(case)
                target = entry.workload.cuda if self._device == "cuda" else entry.workload.cpu
                shapes = [f"{value.dtype}{list(value.shape)}" for value in entry.workload.inputs]
                measurements = [case.measurement for case in own]
                yield Result(
                    entry.job.name, shapes, entry.workload.options, target, measurements, entry.workload.floor_ms
                )
            for worker in self._workers:
                worker.release()

    def _rounds(self, workloads: list[Workload]) -> list[list[Workload]]:
        rounds: list[list[Workload]] = []
        held = 0
        for workload in workloads:
            needed = sum(value.bytes for value in workload.inputs)
            if not (rounds and self._overlapped and held + needed <= ROUND_BYTES and len(rounds[-1]) < ROUND_WORKLOADS):
                rounds.append([])
                held = 0
            rounds[-1].append(workload)
            held += needed
        return rounds

    def _job(self, workload: Workload) -> Job:
        arguments = tuple(self._streams.provide(value, position) for position, value in enumerate(workload.inputs))
        options = {**workload.options, "slow_loops": int(self._loops)}
        return Job(workload.name, workload.reference.__name__, options, arguments, workload.axis, workload.items)

    def _compute_reference(self, entry: Entry) -> None:
        inputs = [argument.map(self._streams.folder) for argument in entry.job.arguments]
        entry.expected = entry.workload.reference(np.array(entry.job.items), *inputs, **entry.workload.options)

    def _prepare_all(self, entries: list[Entry]) -> list[Case]:
        """The workers of one contender share a queue of the entries."""
        waiting: dict[str, queue.SimpleQueue[Entry | None]] = {}
        for worker in self._workers:
            if worker.contender.name not in waiting:
                waiting[worker.contender.name] = queue.SimpleQueue()
                for entry in entries:
                    waiting[worker.contender.name].put(entry)
            waiting[worker.contender.name].put(None)

        def drain(worker: Worker) -> list[Case]:
            own = iter(waiting[worker.contender.name].get, None)
            return [case for entry in own for case in self._prepare_forms(worker, entry)]

        with ThreadPoolExecutor(len(self._workers) + 2 if self._overlapped else 1) as pool:
            cases, references = pool.map(drain, self._workers), pool.map(self._compute_reference, entries)
            list(references)
            return [case for own in cases for case in own]

    def _prepare_forms(self, worker: Worker, entry: Entry) -> list[Case]:
        def new_case(form: str, failure: str | None = None) -> Case:
            measurement = Measurement(worker.contender.name, form, failure)
            return Case(f"case-{next(self._case_numbers)}", entry, worker, measurement)

        try:
            cases = [new_case(form) for form in worker.ask("forms", entry.job.encode())]
        except WorkerError as error:
            return [new_case("all", str(error))]
        for case in cases:
            try:
                case.measurement.figures = self._prepare(case)
            except WorkerError as error:
                case.measurement.failure = str(error)
        return cases

    def _prepare(self, case: Case) -> dict[str, float]:
        answer = case.worker.ask("prepare", case.key, case.measurement.form, case.entry.job.encode())
        case.worker.cases.add(case.key)
        return _figures(answer)

    def _finish(self, case: Case) -> None:
        """Checks a prepared case, and times it. A wrong one is timed too, but counts for nothing."""
        measurement, entry = case.measurement, case.entry
        if measurement.failure:
            return
        assert entry.expected
        sample_file = self._streams.folder / case.key
        error, allowed = (
            entry.expected.error(np.fromfile(sample_file), len(entry.job.items) or 1),
            entry.workload.allowed_error,
        )
        if np.isfinite(error):
            measurement.figures["error"] = error
        try:
            if case.key not in case.worker.cases:  # Another case has since ended the process.
                self._prepare(case)
            measurement.figures |= _figures(case.worker.ask("time", case.key, self._budget))
        except WorkerError as failure:
            measurement.failure = str(failure)
        if error > allowed:
            measurement.failure = f"wrong result: relative error {error:.2g}, where {allowed:.2g} is allowed"
        sample_file.unlink()
