"""Abreast as a back end for PyTensor. Importing this registers the mode "ABREAST" and the linker "abreast"."""

from typing import Any

import pytensor
from pytensor.compile.mode import Mode, register_linker, register_mode
from pytensor.graph.rewriting.db import RewriteDatabaseQuery

from abreast.pytensor import _control, _elementwise, _indexing, _linalg, _random, _reductions, _scan, _shapes, _signals
from abreast.pytensor._linker import AbreastLinker, HostOpWarning, compiled

__all__ = ["AbreastLinker", "HostOpWarning", "compiled", "set_default"]

# Importing these has registered their translations.
del _control, _elementwise, _indexing, _linalg, _random, _reductions, _scan, _shapes, _signals

register_linker("abreast", AbreastLinker())
register_mode("ABREAST", Mode(AbreastLinker(), RewriteDatabaseQuery(include=["fast_run"])))


def set_default(**options: Any) -> None:
    """From now on Abreast compiles every PyTensor function that names no mode, with these options of `function`."""
    pytensor.config.mode = Mode(AbreastLinker(**options), RewriteDatabaseQuery(include=["fast_run"]))
