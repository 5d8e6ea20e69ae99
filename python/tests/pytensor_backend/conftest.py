import warnings

import pytensor
import pytest

from abreast.pytensor import HostOpWarning


@pytest.fixture(autouse=True)
def pytensor_flags():
    """With no C compiler, the reference is PyTensor's Python code. A rewrite that fails is an error, not a log line."""
    with pytensor.config.change_flags(cxx="", on_opt_error="raise"), warnings.catch_warnings():
        warnings.simplefilter("error", HostOpWarning)
        yield
