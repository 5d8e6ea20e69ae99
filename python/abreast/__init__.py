"""A tensor compiler that finds the parallelism in `scan` and turns a loop of small linear algebra into one kernel.

Declare inputs, build expressions from them, compile those with `function`, and call the result on arrays.
Or write a Python function of expressions, and let `jit` do that.
"""

from abreast import _bindings  # noqa: F401 (first, since all that follows takes its ops from there)

# isort: split
from abreast import linalg as linalg
from abreast._core import *  # noqa: F403
from abreast._core import __version__ as __version__
from abreast._derivatives import *  # noqa: F403
from abreast._errors import AssertionError as AssertionError
from abreast._errors import DeviceError as DeviceError
from abreast._errors import Error as Error
from abreast._errors import IndexError as IndexError
from abreast._errors import InternalError as InternalError
from abreast._errors import MemoryError as MemoryError
from abreast._errors import ShapeError as ShapeError
from abreast._errors import TypeError as TypeError
from abreast._fourier import fft as fft
from abreast._functions import *  # noqa: F403
from abreast._loops import *  # noqa: F403
from abreast._spellings import *  # noqa: F403
