"""Tuples, lists, dicts and dataclasses of values, taken apart into a list of leaves and put together again."""

import dataclasses
import enum
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from abreast import _core, _errors

LeafTest = Callable[[Any], bool]


class Kind(enum.Enum):
    LEAF = enum.auto()
    FIXED = enum.auto()
    SEQUENCE = enum.auto()
    NAMED_TUPLE = enum.auto()
    DICT = enum.auto()
    DATACLASS = enum.auto()


class Structure(NamedTuple):
    """A value without its leaves. What is neither a container nor a number or an array is fixed, and part of it."""

    kind: Kind
    #: The container's class, or the fixed value.
    content: Any = None
    keys: tuple[Any, ...] = ()
    children: tuple["Structure", ...] = ()

    def rebuild(self, leaves: Iterable[Any]) -> Any:
        """Takes only as many as it needs from an iterator."""
        rest = iter(leaves)
        if self.kind is Kind.LEAF:
            return next(rest)
        if self.kind is Kind.FIXED:
            return self.content
        items = [child.rebuild(rest) for child in self.children]
        if self.kind is Kind.SEQUENCE:
            return self.content(items)
        if self.kind is Kind.NAMED_TUPLE:
            return self.content(*items)
        if self.kind is Kind.DICT:
            return dict(zip(self.keys, items, strict=True))
        # Its own __init__ may check or convert values, which expressions do not have.
        made = object.__new__(self.content)
        for key, item in zip(self.keys, items, strict=True):
            object.__setattr__(made, key, item)
        return made

    def leaves_of(self, value: Any, label: str, may_be_none: bool = False) -> list[Any]:
        """What another value has in the places of the leaves. Errors begin with `label`."""
        if value is None and may_be_none:
            return [None for _ in self.paths("")]
        if self.kind is Kind.LEAF:
            return [value]
        if self.kind is Kind.FIXED:
            if value is not self.content and (is_operand(value) or value != self.content):
                raise _errors.TypeError(f"{label} is {value!r}, but must be {self.content!r}")
            return []
        found, items = outermost(value)
        kinds = {self.kind, found.kind}
        if kinds <= {Kind.SEQUENCE, Kind.NAMED_TUPLE} and len(items) == len(self.children):
            ordered = items
        elif len(kinds) == 1 and set(found.keys) == set(self.keys):
            by_key = dict(zip(found.keys, items, strict=True))
            ordered = [by_key[key] for key in self.keys]
        else:
            raise _errors.TypeError(f"{label} is {found.describe()}, but must be {self.describe()}")
        places = zip(self.children, ordered, self._suffixes(), strict=True)
        return [leaf for child, item, suffix in places for leaf in child.leaves_of(item, label + suffix, may_be_none)]

    def paths(self, name: str) -> Iterator[str]:
        """Each leaf as Python would reach it from a variable of this name."""
        if self.kind is Kind.LEAF:
            yield name
        for child, suffix in zip(self.children, self._suffixes(), strict=True):
            yield from child.paths(name + suffix)

    def describe(self) -> str:
        if self.kind in (Kind.LEAF, Kind.FIXED):
            return "one value" if self.kind is Kind.LEAF else repr(self.content)
        contents = f"of {len(self.keys)}" if self.kind is Kind.SEQUENCE else f"with {', '.join(map(repr, self.keys))}"
        return f"a {self.content.__name__} {contents}"

    def _suffixes(self) -> list[str]:
        is_indexed = self.kind in (Kind.SEQUENCE, Kind.DICT)
        return [f"[{key!r}]" if is_indexed else f".{key}" for key in self.keys]


LEAF = Structure(Kind.LEAF)


def is_operand(value: Any) -> bool:
    kind = type(value)
    return (
        isinstance(value, _core.Expr | int | float | complex | range)
        or hasattr(kind, "__array__")
        or hasattr(kind, "__dlpack__")
    )


def is_sequence(value: Any) -> bool:
    """Whether it is a list or a tuple, other than a named one."""
    return isinstance(value, list | tuple) and not hasattr(value, "_fields")


def is_numbers(value: Any) -> bool:
    """Whether it is a list of Python's numbers, perhaps nested, and so stands for an array."""
    return isinstance(value, list) and all(isinstance(x, int | float | complex) or is_numbers(x) for x in value)


def is_stack(value: Any) -> bool:
    """Whether it is a list or a plain tuple that is an operand, because its items can be stacked."""
    return is_sequence(value) and _stacked_rank(value) is not None


def _stacked_rank(value: Any) -> int | None:
    if not is_sequence(value):
        return getattr(value, "ndim", int(isinstance(value, range))) if is_operand(value) else None
    ranks = {_stacked_rank(item) for item in value} or {0}
    rank = ranks.pop()
    return None if ranks or rank is None else rank + 1


def outermost(value: Any) -> tuple[Structure, list[Any]]:
    """Its outermost container, with no children yet, and that one's items."""
    if is_sequence(value):
        kind = list if isinstance(value, list) else tuple
        return Structure(Kind.SEQUENCE, kind, tuple(range(len(value)))), list(value)
    if isinstance(value, tuple):
        return Structure(Kind.NAMED_TUPLE, type(value), value._fields), list(value)  # type: ignore[attr-defined]
    if isinstance(value, dict):
        return Structure(Kind.DICT, dict, tuple(value)), list(value.values())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        keys = tuple(field.name for field in dataclasses.fields(value))
        return Structure(Kind.DATACLASS, type(value), keys), [getattr(value, key) for key in keys]
    return LEAF if is_operand(value) and not isinstance(value, type) else Structure(Kind.FIXED, value), []


def flatten(value: Any, is_leaf: LeafTest = is_numbers) -> tuple[list[Any], Structure]:
    """`is_leaf` picks the containers that are not opened."""
    leaves: list[Any] = []

    def visit(part: Any) -> Structure:
        structure, items = (LEAF, []) if is_leaf(part) else outermost(part)
        if structure is LEAF:
            leaves.append(part)
            return LEAF
        return structure._replace(children=tuple(map(visit, items)))

    return leaves, visit(value)


def flatten_outputs(value: Any) -> tuple[list[Any], Structure]:
    """Where Theano takes one expression or a list of them. A sequence gives a list, and those in it may be stacks."""
    if is_sequence(value):
        value = list(value)
        is_flat = all(is_stack(item) or outermost(item)[0].kind in (Kind.LEAF, Kind.FIXED) for item in value)
        if is_flat:  # the bindings refuse what is no operand
            return value, Structure(Kind.SEQUENCE, list, tuple(range(len(value))), (LEAF,) * len(value))
        stacks = {id(item) for item in value if is_stack(item)}
        return flatten(value, lambda part: id(part) in stacks or (part is not value and is_numbers(part)))
    return flatten(value) if is_container(value) else ([value], LEAF)


def is_container(value: Any) -> bool:
    return outermost(value)[0].kind not in (Kind.LEAF, Kind.FIXED)
