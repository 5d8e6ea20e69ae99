"""NumPy's keywords for the ops of the bindings, and a plain message for a keyword that does not exist."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

#: For a parameter, the other names that it goes by wherever those are not taken.
SYNONYMS = {"order": ["ord"]}
#: Likewise, in one op or in the methods of one class.
OWN_SYNONYMS = {
    "RandomStream": {"shape": ["size"]},
    "clip": {"low": ["min", "a_min"], "high": ["max", "a_max"]},
    "full": {"value": ["fill_value"]},
    "full_like": {"value": ["fill_value"]},
    "pad": {"widths": ["pad_width"], "value": ["constant_values"]},
    "tile": {"repeats": ["reps"]},
}
#: With `dtype=`, these compute in that type, and these only give it.
COMPUTE_IN_TYPE = {"sum", "prod", "mean", "var", "std", "cumsum", "cumprod", "trace"}
GIVE_TYPE = {"arange", "zeros_like", "ones_like", "stack", "concatenate"}


def _synonyms(owner: str, name: str, parameters: list[str]) -> dict[str, str]:
    known = SYNONYMS | OWN_SYNONYMS.get(owner, {}) | OWN_SYNONYMS.get(name, {})
    return {other: own for own in parameters for other in known.get(own, []) if other not in parameters}


def _takes_dtype(name: str, parameters: list[str]) -> bool:
    return name in COMPUTE_IN_TYPE | GIVE_TYPE and "dtype" not in parameters


def _parameters_in(signature: str) -> list[str]:
    return re.findall(r"(\w+): ", signature.partition(" -> ")[0])


def added_keywords(owner: str, name: str, signature: str) -> list[str]:
    """For the stubs."""
    parameters = _parameters_in(signature)
    return [*_synonyms(owner, name, parameters), *["dtype"] * _takes_dtype(name, parameters)]


def with_keywords(op: Any, owner: str, cast: Callable[..., Any], error: type[Exception]) -> Callable[..., Any]:
    """`op` is a function or a method of the bindings."""
    name = op.__name__
    parameters = [parameter for overload in op.__nb_signature__ for parameter in _parameters_in(overload[0])]
    synonyms = _synonyms(owner, name, parameters)
    extra = ["dtype"] if _takes_dtype(name, parameters) else []

    def check(keyword: str) -> str:
        if keyword in parameters or keyword in synonyms or keyword in extra:
            return synonyms.get(keyword, keyword)
        close = difflib.get_close_matches(keyword, parameters + extra, n=1)
        advice = f"did you mean {close[0]!r}? It" if close else "it"
        raise error(f"{name}: there is no keyword {keyword!r}; {advice} takes {', '.join(parameters + extra)}")

    @functools.wraps(op, updated=())
    def call(*arguments: Any, **named: Any) -> Any:
        if not named:
            return op(*arguments)
        own = {check(keyword): value for keyword, value in named.items()}
        if len(own) < len(named):
            raise error(f"{name}: one parameter is given twice, among {', '.join(named)}")
        dtype = own.pop("dtype", None) if extra else None
        if dtype is None:
            return op(*arguments, **own)
        if name in COMPUTE_IN_TYPE:
            arguments = (cast(arguments[0] if arguments else own.pop("x"), dtype), *arguments[1:])
        return cast(op(*arguments, **own), dtype)

    call.__module__ = "abreast"
    call.__signature__ = inspect.signature(call, follow_wrapped=False)  # type: ignore[attr-defined]
    return call
