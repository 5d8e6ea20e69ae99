"""What a run found, whether it meets the targets, and its form as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bench.workloads import ABREAST, BEST_PEER, BY_HAND, JAX, WARM_COMPILE_SHARE, Target


@dataclass
class Measurement:
    contender: str
    form: str
    failure: str | None = None
    # first_ms, median_ms, calls and error. For Abreast also launches, compilations, cache_hits and temporary_bytes,
    # and from making the function a second time, warm_first_ms and warm_compilations.
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def milliseconds(self) -> float:
        return self.figures["median_ms"]

    @property
    def compile_milliseconds(self) -> float:
        return max(self.figures["first_ms"] - self.milliseconds, 0)

    @property
    def warm_compile_milliseconds(self) -> float:
        return max(self.figures["warm_first_ms"] - self.milliseconds, 0)


@dataclass
class Result:
    workload: str
    inputs: list[str]
    options: dict[str, int]
    target: Target | None
    measurements: list[Measurement]
    floor_ms: float | None = None

    @property
    def group(self) -> str:
        return self.workload.partition("/")[0]

    def best(self, contender: str) -> Measurement | None:
        """The fastest form with a right result, of one contender or of all the peers."""

        def counts(name: str) -> bool:
            return name not in (ABREAST, BY_HAND) if contender == BEST_PEER else name == contender

        right = [each for each in self.measurements if counts(each.contender) and not each.failure]
        return min(right, key=lambda each: each.milliseconds, default=None)

    @property
    def failures(self) -> list[Measurement]:
        return [each for each in self.measurements if each.failure]

    def speedup_over(self, rival: str) -> float | None:
        ours, theirs = self.best(ABREAST), self.best(rival)
        return theirs.milliseconds / ours.milliseconds if ours and theirs else None

    @property
    def speedup(self) -> float | None:
        """Over the target's rival."""
        return self.speedup_over(self.target.rival if self.target else BEST_PEER)

    @property
    def compile_misses(self) -> set[str] | None:
        """Which of the targets "cold" and "warm" are missed; None if there is nothing to compare."""
        ours, jax = self.best(ABREAST), self.best(JAX)
        if not (ours and jax):
            return None
        missed = {
            "cold": ours.compile_milliseconds > jax.compile_milliseconds,
            "warm": ours.warm_compile_milliseconds > WARM_COMPILE_SHARE * jax.compile_milliseconds
            or ours.figures["warm_compilations"] > 0,
        }
        return {cache for cache in missed if missed[cache]}

    @property
    def verdict(self) -> str:
        """Empty if there is no target, or nothing to compare with."""
        if any(each.contender == ABREAST for each in self.failures):
            return "failed"
        ours, speedup = self.best(ABREAST), self.speedup
        if not (ours and self.target):
            return ""
        if self.target.launches and ours.figures["launches"] > self.target.launches:
            return "missed"
        if speedup is None:
            return ""
        return "met" if speedup >= self.target.speedup else "missed"


@dataclass
class Run:
    setting: dict[str, str]
    results: list[Result]

    @property
    def title(self) -> str:
        return "GPU" if self.setting["device"] == "cuda" else "CPU"

    def save(self, path: Path) -> None:
        """As JSON, with a line for each workload."""
        results = [{**asdict(each), "speedup": each.speedup, "verdict": each.verdict} for each in self.results]
        lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in results)
        path.write_text(f'{{"setting": {json.dumps(self.setting)}, "results": [\n{lines}\n]}}\n')

    @staticmethod
    def load(path: Path) -> "Run":
        try:
            saved = json.loads(path.read_text(encoding="utf-8-sig"))
            required = {name: saved["setting"][name] for name in ("device", "hardware", "sizes")}
            return Run(required | saved["setting"], [_loaded_result(each) for each in saved["results"]])
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved run: {error!r}") from None


def _loaded_result(saved: dict[str, Any]) -> Result:
    target = Target(**saved["target"]) if saved["target"] else None
    measurements = [Measurement(**each) for each in saved["measurements"]]
    return Result(saved["workload"], saved["inputs"], saved["options"], target, measurements, saved.get("floor_ms"))


def by_machine(runs: list[Run]) -> list[Run]:
    """Joins the runs that have the same hardware and sizes. A workload that ran again keeps its later result."""
    joined: dict[tuple[str, str], Run] = {}
    for run in runs:
        whole = joined.setdefault((run.setting["hardware"], run.setting["sizes"]), Run({}, []))
        for name, value in run.setting.items():
            earlier = whole.setting.get(name, value)
            whole.setting[name] = earlier if value in earlier.split(" or ") else f"{earlier} or {value}"
        whole.results = list({each.workload: each for each in whole.results + run.results}.values())
    return list(joined.values())
