"""A progress bar on the standard error."""

import sys
import time

_WIDTH = 24
_PERIOD = 0.2


class Progress:
    def __init__(self, tune: int, draws: int, is_shown: bool) -> None:
        self._tune, self._total, self._is_shown = tune, tune + draws, is_shown
        self._began, self._shown_at, self._line = time.perf_counter(), 0.0, ""

    def update(self, done: float, divergences: int) -> None:
        """`done` is the mean number of draws in a chain."""
        now = time.perf_counter()
        bar = "#" * int(_WIDTH * done / self._total)
        self._line = (
            f"{'Warm-up ' if done < self._tune else 'Sampling'} [{bar:{_WIDTH}}] {int(done)}/{self._total} draws, "
            f"{divergences} divergences, {now - self._began:.1f} s"
        )
        if now - self._shown_at > _PERIOD:
            self._shown_at = now
            self._write("")

    def close(self) -> None:
        self._write("\n")

    def _write(self, end: str) -> None:
        if self._is_shown and self._line:
            print(f"\r{self._line}", end=end, file=sys.stderr, flush=True)
