"""Samples PyMC's models with a NUTS that runs inside Abreast's kernels, or with nutpie on Abreast's gradient."""

from abreast.pymc._nutpie import compile_for_nutpie
from abreast.pymc._sample import sample

__all__ = ["compile_for_nutpie", "sample"]
