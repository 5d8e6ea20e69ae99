"""The library's errors. Each is also the built-in exception that NumPy would raise."""

import builtins


class Error(Exception):
    """The base of Abreast's errors. Messages begin with the op at fault."""


class ShapeError(Error, ValueError):
    """Shapes or sizes that do not fit together."""


class TypeError(Error, builtins.TypeError):
    """An element type or a value that an op or an input does not take."""


class IndexError(Error, builtins.IndexError):
    """An index, window or axis out of range."""


class AssertionError(Error, builtins.AssertionError):
    """A run-time assertion that did not hold."""


class DeviceError(Error, RuntimeError):
    """A device or library that is missing, has failed or is out of memory."""


class MemoryError(DeviceError, builtins.MemoryError):
    """A device has no room for a tensor."""


class InternalError(Error, RuntimeError):
    """A bug in Abreast, not in the program that uses it."""
