"""A tensor compiler that finds the parallelism in `scan` and turns a loop of small linear algebra into one kernel.

Declare inputs, build expressions from them, compile those with `function`, and call the result on arrays.
"""

from abreast._errors import AssertionError as AssertionError
from abreast._errors import DeviceError as DeviceError
from abreast._errors import Error as Error
from abreast._errors import IndexError as IndexError
from abreast._errors import InternalError as InternalError
from abreast._errors import MemoryError as MemoryError
from abreast._errors import ShapeError as ShapeError
from abreast._errors import TypeError as TypeError
from abreast._system import naming_missing_packages as _naming_missing_packages

with _naming_missing_packages():
    from abreast._core import *  # noqa: F403
    from abreast._core import __version__ as __version__
